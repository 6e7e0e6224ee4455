//! A checked config, and the three questions that it answers.

use std::collections::BTreeMap;
use std::path::Path;

use crate::args::shown;
use crate::paths::{Place, Protected};
use crate::pattern::Pattern;
use crate::scan::{Cause, Scan, Touch};
use crate::{Assessment, Finding, Grant, PolicyConfig, PolicyError, Risk, Rule, Verdict, shell};

const PIECE_CHARS: usize = 200;
const LABEL_CHARS: usize = 80;

/// The built-in rules together with an operator's and the plugins'.
#[derive(Clone, Debug)]
pub struct Policy {
    sandboxed: bool,
    verdicts: BTreeMap<Risk, Verdict>,
    rules: Vec<Rule>,
    patterns: Vec<Pattern>,
    protected: Protected,
}

impl Policy {
    /// Checks the config, every rule's examples included. `sandboxed` picks the default verdicts.
    pub fn new(config: &PolicyConfig, sandboxed: bool) -> Result<Self, PolicyError> {
        let patterns = config.rules.iter().enumerate().map(|(index, rule)| {
            compile(rule).map_err(|problem| PolicyError::Rule {
                number: index + 1,
                pattern: rule.pattern.clone(),
                problem,
            })
        });
        Ok(Self {
            sandboxed,
            verdicts: config.risks.clone(),
            rules: config.rules.clone(),
            patterns: patterns.collect::<Result<_, _>>()?,
            protected: Protected::new(&config.protected_paths)?,
        })
    }

    /// Judges shell text that starts in `workspace`, an absolute path as the command will see it.
    pub fn check_command(&self, text: &str, workspace: &Path) -> Assessment {
        let mut scan = Scan::new(workspace, &self.patterns, &self.protected);
        shell::read(text, &mut scan);
        self.assess(scan)
    }

    /// Judges a file tool's write. A relative path starts at `workspace`; symlinks are not followed.
    pub fn check_write(&self, path: impl AsRef<Path>, workspace: &Path) -> Assessment {
        let mut scan = self.file_scan(path.as_ref(), workspace);
        scan.touch(&path.as_ref().to_string_lossy(), Touch::Write);
        self.assess(scan)
    }

    /// Judges a file tool's read: `outside` beyond the workspace and temporary folders, else no risk.
    pub fn check_read(&self, path: impl AsRef<Path>, workspace: &Path) -> Assessment {
        let mut scan = self.file_scan(path.as_ref(), workspace);
        let path = scan.resolve(&path.as_ref().to_string_lossy());
        if matches!(scan.place(&path), Place::Outside | Place::Above) {
            scan.flag(Risk::Outside, &format!("read {path}"), "reads outside the workspace");
        }
        self.assess(scan)
    }

    fn file_scan(&self, path: &Path, workspace: &Path) -> Scan<'_> {
        let mut scan = Scan::new(workspace, &[], &self.protected);
        scan.piece = path.to_string_lossy().into();
        scan
    }

    fn verdict(&self, risk: Risk) -> Verdict {
        self.verdicts.get(&risk).copied().unwrap_or(risk.default_verdict(self.sandboxed))
    }

    fn assess(&self, scan: Scan<'_>) -> Assessment {
        let findings = scan.hits.into_iter().map(|hit| {
            let label = shown(hit.key.strip_prefix("opaque:").unwrap_or(&hit.key), LABEL_CHARS);
            let sentence = |risk: Risk, verdict, effect: &str| match verdict {
                Verdict::Deny => format!("`{label}` {effect}, which is refused; {}.", risk.alternative()),
                _ => format!("`{label}` {effect}."),
            };
            let (risk, verdict, reason, label) = match hit.cause {
                Cause::Risk(risk, effect) => {
                    (Some(risk), self.verdict(risk), sentence(risk, self.verdict(risk), effect), label)
                }
                // Otherwise padding would be a way round every other rule.
                Cause::Unread => {
                    let verdict = self.verdict(Risk::Opaque).max(Verdict::Ask);
                    let reason = sentence(Risk::Opaque, verdict, "is too large to check to its end");
                    (Some(Risk::Opaque), verdict, reason, label)
                }
                Cause::Rule(index) => {
                    let rule = &self.rules[index];
                    (None, rule.verdict, rule.reason.trim().to_owned(), shown(&rule.pattern, LABEL_CHARS))
                }
                Cause::Protected(path) => {
                    let reason = format!("This changes `{}`, a protected path.", shown(&path, LABEL_CHARS));
                    (None, Verdict::Ask, reason, shown(&format!("change {path}"), LABEL_CHARS))
                }
            };
            let grant = (verdict == Verdict::Ask).then_some(Grant { key: hit.key, label });
            Finding { risk, verdict, piece: shown(&hit.piece, PIECE_CHARS), reason, grant }
        });
        Assessment::new(findings.collect())
    }
}

/// The paths within `workspace` that shell text may fill by a redirection, `tee`, `cp` or `mv`, each with whether the
/// text itself gives the content. A part of a path that is known only when it runs is `*`.
pub fn files_written(text: &str, workspace: &Path) -> BTreeMap<String, bool> {
    let protected = Protected::default();
    let mut scan = Scan::new(workspace, &[], &protected);
    shell::read(text, &mut scan);
    scan.written
}

/// Reads a rule's pattern and tries it on the rule's examples.
fn compile(rule: &Rule) -> Result<Pattern, String> {
    if rule.reason.trim().is_empty() {
        return Err("its reason is empty; write the sentence that its card or refusal should show".into());
    }
    let pattern = Pattern::new(&rule.pattern)?;
    let protected = Protected::default();
    let matches = |example: &str| {
        let mut scan = Scan::new(Path::new("/workspace"), std::slice::from_ref(&pattern), &protected);
        shell::read(example, &mut scan);
        scan.hits.iter().any(|hit| matches!(hit.cause, Cause::Rule(_)))
    };
    if let Some(example) = rule.matches.iter().find(|example| !matches(example)) {
        return Err(format!(
            "it does not match `{example}`, listed in matches; fix the pattern or the example"
        ));
    }
    if let Some(example) = rule.not_matches.iter().find(|example| matches(example)) {
        return Err(format!("it matches `{example}`, listed in not_matches; fix the pattern or the example"));
    }
    Ok(pattern)
}
