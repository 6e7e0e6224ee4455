//! Other users, system packages, services, the firewall and disks.

use super::table::{Tool, tool};
use crate::Risk::{Destructive, Privileged};

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    tool("apt apt-get aptitude nala", "-s --simulate --dry-run --just-print --no-act --print-uris", &[
        (Privileged, "install|reinstall|remove|purge|update|upgrade|dist-upgrade|full-upgrade"),
        (Privileged, "autoremove|autopurge|build-dep|clean|autoclean|satisfy"),
    ]),
    tool("dpkg", "--dry-run --simulate --no-act", &[
        (Privileged, "--install|-i|--remove|-r|--purge|-P|--configure|--unpack|--add-architecture"),
    ]),
    tool("dnf yum microdnf zypper apk pkg port snap flatpak xbps opkg", "--assumeno --simulate --dry-run --user", &[
        (Privileged, "install|in|add|reinstall|groupinstall|remove|rm|del|delete|erase|uninstall|autoremove"),
        (Privileged, "update|up|upgrade|downgrade|refresh|dist-upgrade|distro-sync"),
    ]),
    tool("rpm", "-q --query --test", &[(Privileged, "--install|-i|--upgrade|-U|--erase|-e|--import")]),
    tool("pacman yay paru", "-Q -p --print", &[(Privileged, "-R|-U|--remove|--upgrade"), (Privileged, "-S|--sync !-s|-i|-l")]),
    tool("brew", "--dry-run -n", &[
        (Privileged, "install|reinstall|uninstall|remove|rm|upgrade|link|unlink"),
        (Privileged, "services start|stop|restart|run"),
    ]),
    tool("apt-mark apt-key", "", &[(Privileged, "hold|unhold|auto|manual|add|del|adv")]),
    tool("nixos-rebuild darwin-rebuild", "", &[(Privileged, "switch|boot|test|activate")]),
    tool("update-alternatives", "", &[(Privileged, "--install|--set|--remove|--config|--auto")]),
    tool("systemctl", "--dry-run", &[
        (Privileged, "start|stop|restart|reload|try-restart|reload-or-restart|kill|isolate|daemon-*|set-*"),
        (Privileged, "enable|disable|reenable|mask|unmask|edit|link|reboot|poweroff|halt|suspend|hibernate"),
    ]),
    tool("service rc-service invoke-rc.d", "", &[(Privileged, "* start|stop|restart|reload|force-reload")]),
    tool("launchctl", "", &[(Privileged, "load|unload|start|stop|bootstrap|bootout|kickstart|enable|disable|remove")]),
    tool("hostnamectl timedatectl localectl", "", &[(Privileged, "set-*")]),
    tool("crontab", "-l", &[(Privileged, "")]),
    tool("iptables ip6tables ebtables iptables-restore", "-L -S -C -V --list --list-rules --check", &[(Privileged, "")]),
    tool("nft", "-c --check", &[(Privileged, "add|create|insert|replace|delete|destroy|flush"), (Privileged, "-f")]),
    tool("ufw", "--dry-run", &[(Privileged, "* !status|show|version|list|info")]),
    tool("firewall-cmd", "--state --list-all --list-ports --list-services --get-zones --get-active-zones", &[(Privileged, "")]),
    tool("pfctl", "", &[(Privileged, "-e|-d|-f|-F")]),
    tool("ip", "", &[(Privileged, "* add|del|delete|set|flush|change|replace|exec")]),
    tool("route tc", "", &[(Privileged, "~add|del|delete|change|replace")]),
    tool("ifconfig", "", &[(Privileged, "* *")]),
    tool("sysctl", "", &[(Privileged, "--write|-w|-p|--load|--system")]),
    tool("date", "", &[(Privileged, "--set")]),
    tool("mount", "", &[(Privileged, "*"), (Privileged, "-a")]),
    tool("kill", "-0 -l", &[(Privileged, "1")]),
    tool("init telinit", "", &[(Privileged, "0|1|6")]),
    tool("docker podman", "", &[(Privileged, "~run|exec|create --privileged")]),
    tool("sudo sudoedit doas su pkexec run0 runuser chroot nsenter visudo systemd-run", "", &[(Privileged, "")]),
    tool("useradd userdel usermod adduser deluser groupadd groupdel groupmod addgroup", "", &[(Privileged, "")]),
    tool("passwd chpasswd gpasswd chsh setcap setenforce update-rc.d update-ca-certificates", "", &[(Privileged, "")]),
    tool("reboot shutdown poweroff halt umount swapon swapoff modprobe insmod rmmod", "", &[(Privileged, "")]),
    tool("add-apt-repository dpkg-reconfigure emerge xbps-install locale-gen", "", &[(Privileged, "")]),
    tool("fdisk sfdisk gdisk sgdisk parted losetup", "-l --list", &[(Privileged, "*")]),
    tool("mkfs mke2fs mkswap wipefs blkdiscard", "", &[(Destructive, "~/dev/*")]),
    tool("lvremove vgremove", "", &[(Destructive, "*")]),
    tool("zfs zpool", "-n", &[(Destructive, "destroy|rollback")]),
];
