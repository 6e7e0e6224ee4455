//! Threadwright's operations plugin: `status`, health and metrics, reloads, alerts and systemd's watchdog.

mod alerts;
mod commands;
mod config;
mod control;
mod errors;
mod health;
mod http;
mod systemd;

use std::sync::Arc;
use std::time::Instant;

pub use control::{Order, Terminals, is_running, open_terminal, send};
pub use errors::ErrorLog;
use threadwright_host::{Host, Plugin, Reading, Registry, Result};

use crate::config::OperationsConfig;

/// The operations plugin. It reads the `[operations]` section, and provides the [`ErrorLog`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Operations;

impl Plugin for Operations {
    fn name(&self) -> &str {
        "operations"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<OperationsConfig>("operations");
        let host = registry.host().clone();
        let errors = Arc::new(ErrorLog::default());
        let started = Instant::now();
        let config = registry.settings_at_start("operations", OperationsConfig::parse)?;
        registry.migrations(alerts::MIGRATIONS);
        registry.provide(Arc::clone(&errors));
        commands::register(registry, &errors);

        let reader = host.clone();
        let counted = Arc::clone(&errors);
        registry.readings(move || std::future::ready(Ok(readings(&reader, &counted, started))));
        if let Some(address) = config.listen {
            http::register(registry, address);
        }
        if let Some(channel) = config.errors_channel.clone() {
            let host = host.clone();
            let interval = config.errors_interval;
            registry.task("operations.alerts", move || {
                alerts::tell(host.clone(), Arc::clone(&errors), channel.clone(), interval)
            });
        }
        control::register(registry);
        registry.task("operations.systemd", move || systemd::keep_informed(host.clone()));
        Ok(())
    }
}

fn readings(host: &Host, errors: &ErrorLog, started: Instant) -> Vec<Reading> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
    let mut readings = vec![
        Reading::new("uptime_seconds", "Up for", started.elapsed().as_secs() as f64),
        Reading::new(health::CONNECTED, "Whether it can hear people", f64::from(host.is_connected())),
        Reading::new("errors_total", "Errors since the start", errors.count() as f64),
    ];
    readings
        .extend(resident.map(|kib| Reading::new("memory_bytes", "Memory, without sandboxes", kib * 1024.0)));
    readings
}
