//! Clusters, containers, clouds and hosting.

use super::table::{Tool, tool};
use crate::Risk::{Destructive, External};

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    tool("kubectl oc", "--dry-run --local", &[
        (External, "apply|create|delete|patch|replace|edit|scale|autoscale|set|label|annotate|expose|run"),
        (External, "drain|cordon|uncordon|taint|exec|cp|debug"),
        (External, "rollout restart|undo|pause|resume"),
        (External, "certificate approve|deny"),
    ]),
    tool("helm helmfile", "--dry-run", &[(External, "install|upgrade|uninstall|delete|rollback|push|apply|sync|destroy")]),
    tool("argocd", "--dry-run", &[(External, "* sync|create|delete|set|rollback|add|rm|patch")]),
    tool("flux", "--export", &[(External, "bootstrap|install|uninstall|create|delete|reconcile|suspend|resume")]),
    tool("nomad", "", &[(External, "run|stop"), (External, "job run|stop|dispatch|revert|scale")]),
    tool("vault consul", "", &[(External, "write|delete"), (External, "kv put|patch|delete|destroy")]),
    tool("terraform tofu terragrunt", "", &[
        (External, "apply|destroy|import|taint|untaint|force-unlock"),
        (External, "run-all apply|destroy"),
        (External, "state|workspace rm|mv|push|delete"),
    ]),
    tool("pulumi", "--preview-only", &[(External, "up|update|destroy|import"), (External, "stack rm")]),
    tool("ansible-playbook", "--check -C --syntax-check --list-tasks --list-hosts --list-tags", &[(External, "*")]),
    tool("ansible", "--check -C --list-hosts", &[(External, "* -a|--args")]),
    tool("docker podman nerdctl buildah docker-compose podman-compose", "--dry-run", &[
        (External, "push"),
        (External, "image|manifest|compose push"),
        (External, "build|buildx|bake --push"),
        (External, "stack|service deploy|rm|create|update|scale"),
        (Destructive, "system|volume|container prune"),
        (Destructive, "volume rm|remove"),
        (Destructive, "compose down --volumes|-v"),
        (Destructive, "down --volumes|-v"),
    ]),
    tool("skopeo", "", &[(External, "delete"), (External, "copy|sync * docker:*")]),
    tool("aws", "--dry-run --dryrun --generate-cli-skeleton", &[
        (External, "s3 rm|rb|mb|mv"),
        (External, "s3 cp|sync * ~s3:*"),
        (External, "* create*|delete*|put*|update*|modify*|terminate*|run-*|stop-*|reboot*|remove*|add-*"),
        (External, "* start-*|attach*|detach*|register*|deregister*|authorize*|revoke*|set-* !logs"),
        (External, "* deploy|invoke|publish*|send*|restore*|execute*|change-*|associate*|purge*|tag-*|batch-write*"),
    ]),
    tool("gcloud az doctl hcloud eksctl linode-cli", "--dry-run --what-if", &[
        (External, "~create|delete|deploy|update|patch|start|stop|restart|resize|submit|rm|up|upload* !config|components"),
        (External, "~add-*|remove-*|set-*|publish|scale !config"),
        (External, "storage cp|mv|rsync * ~gs:*"),
    ]),
    tool("gsutil", "", &[(External, "rm|rb|mb|mv"), (External, "cp|rsync * ~gs:*")]),
    tool("rclone", "--dry-run -n", &[(External, "sync|move|moveto|delete|deletefile|purge")]),
    tool("cdk sam serverless sls sst firebase netlify kamal cap eb skaffold", "--dry-run", &[
        (External, "deploy|destroy|remove|delete|rollback|bootstrap"),
    ]),
    tool("fly flyctl railway wrangler supabase", "--dry-run --local", &[
        (External, "deploy|publish|launch|up|destroy|delete|rollback"),
        (External, "* deploy|publish|destroy|delete|create|put|set|unset|push"),
        (External, "d1 execute|migrations --remote"),
        (External, "scale count|vm|memory"),
        (External, "db reset --linked"),
    ]),
    tool("vercel", "-v", &[(External, "deploy|promote|rollback|remove|rm|redeploy"), (External, "* add|rm"), (External, "!*")]),
    tool("heroku", "", &[
        (External, "create|run|restart|rollback|config:set|config:unset|ps:scale|ps:restart|pg:reset"),
        (External, "apps:create|apps:destroy|container:push|container:release|addons:create|addons:destroy"),
    ]),
    tool("sendmail mail mailx msmtp mutt", "", &[(External, "*"), (External, "-t")]),
];
