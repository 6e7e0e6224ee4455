//! Samples, and the table that they are printed in.

use std::time::Duration;

/// What a figure counts.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Milliseconds.
    Ms,
    /// Mebibytes.
    Mib,
    /// Bytes.
    Bytes,
}

/// Repeated measurements of one thing.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    /// Adds one.
    pub fn add(&mut self, value: f64) {
        self.0.push(value);
        self.0.sort_by(f64::total_cmp);
    }

    /// Adds a time, in milliseconds.
    pub fn add_time(&mut self, time: Duration) {
        self.add(time.as_secs_f64() * 1000.0);
    }

    /// The value that this share of the samples is at or below.
    pub fn quantile(&self, share: f64) -> f64 {
        let rank = (self.0.len() as f64 * share).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }

    /// The middle one.
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median, with the least and the greatest.
    pub fn show(&self, unit: Unit) -> String {
        let (least, most) = (rounded(self.quantile(0.0)), rounded(self.quantile(1.0)));
        let spread = if least == most { String::new() } else { format!(" ({least}-{most})") };
        format!("{}{spread}", unit.show(self.median()))
    }
}

impl Unit {
    /// One figure.
    pub fn show(self, value: f64) -> String {
        let name = match self {
            Self::Ms => "ms",
            Self::Mib => "MiB",
            Self::Bytes => "bytes",
        };
        format!("{} {name}", rounded(value))
    }
}

fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

/// One line of the table.
pub struct Row {
    /// What was measured.
    pub measure: String,
    /// Threadwright's figure.
    pub ours: String,
    /// What it is compared with.
    pub peer: String,
    /// The one over the other.
    pub ratio: String,
    /// The target in words, and whether it is met.
    pub target: Option<(String, bool)>,
}

impl Row {
    /// Compares two medians.
    pub fn new(measure: &str, unit: Unit, ours: &Samples, (name, peer): (&str, &Samples)) -> Self {
        let ratio = ours.median() / peer.median();
        Self {
            measure: measure.to_owned(),
            ours: ours.show(unit),
            peer: format!("{name}: {}", peer.show(unit)),
            ratio: if ratio < 0.5 { format!("1/{:.1}", 1.0 / ratio) } else { format!("{ratio:.2}") },
            target: None,
        }
    }

    /// A figure that is compared with nothing.
    pub fn alone(measure: &str, unit: Unit, ours: &Samples) -> Self {
        Self { peer: String::new(), ratio: String::new(), ..Self::new(measure, unit, ours, ("", ours)) }
    }

    /// Gives it a target.
    #[must_use]
    pub fn target(self, words: impl Into<String>, is_met: bool) -> Self {
        Self { target: Some((words.into(), is_met)), ..self }
    }
}

/// Prints rows as Markdown.
pub fn print_table(rows: &[Row]) {
    println!("| Measure | Threadwright | Beside | Ratio | Target | |\n|---|---|---|---|---|---|");
    for Row { measure, ours, peer, ratio, target } in rows {
        let (target, verdict) = match target {
            Some((words, is_met)) => (words.as_str(), if *is_met { "met" } else { "**missed**" }),
            None => ("", ""),
        };
        println!("| {measure} | {ours} | {peer} | {ratio} | {target} | {verdict} |");
    }
}

/// Prints the hardware, the versions of what the bot runs, and how busy the machine is.
pub fn print_machine() {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let said = |program: &str| {
        let output = std::process::Command::new(program).arg("--version").output();
        output.map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned()).unwrap_or_default()
    };
    let processors = read("/proc/cpuinfo");
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    println!(
        "{} cores of {}, Linux {}, {}, {}, {}. Load average: {}.",
        std::thread::available_parallelism().map_or(0, usize::from),
        model.map_or("an unknown processor", |(_, name)| name),
        read("/proc/sys/kernel/osrelease").trim(),
        said("rustc"),
        said("git"),
        said("bwrap"),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    );
}
