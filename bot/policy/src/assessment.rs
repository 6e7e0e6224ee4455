//! The answer to a check: what was found, and what follows from it.

use serde::Serialize;

use crate::{Risk, Verdict};

/// What the rules make of one call. Serialises as `risks`, `verdict`, `reason` and `findings`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Assessment {
    risks: Vec<Risk>,
    verdict: Verdict,
    reason: String,
    findings: Vec<Finding>,
}

impl Assessment {
    pub(crate) fn new(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        let mut risks: Vec<Risk> = findings.iter().filter_map(|finding| finding.risk).collect();
        risks.sort();
        risks.dedup();
        let (verdict, reason) = match findings.first() {
            Some(strictest) => (strictest.verdict, strictest.reason.clone()),
            None => (Verdict::Allow, "No risk was found.".to_owned()),
        };
        Self { risks, verdict, reason, findings }
    }

    /// The risks found, each once. An operator's rule or a protected path gives a verdict but no risk.
    pub fn risks(&self) -> &[Risk] {
        &self.risks
    }

    /// The strictest verdict among the findings; allow when there are none.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// One sentence on the strictest finding. It can quote the command, so escape it like any user text.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Everything found, strictest first and then in the order met.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What "allow this for the rest of the job" would remember: the grant of each finding that asks.
    ///
    /// A call needs no card when its verdict is [`Verdict::Ask`] and all of these were granted before.
    /// A grant never lifts a denial.
    pub fn grants(&self) -> Vec<&Grant> {
        let mut seen = std::collections::HashSet::new();
        self.findings.iter().filter_map(Finding::grant).filter(|grant| seen.insert(grant.key())).collect()
    }
}

/// One thing that the rules noticed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub(crate) risk: Option<Risk>,
    pub(crate) verdict: Verdict,
    pub(crate) piece: String,
    pub(crate) reason: String,
    pub(crate) grant: Option<Grant>,
}

impl Finding {
    /// The risk, or none for an operator's rule or a protected path.
    pub fn risk(&self) -> Option<Risk> {
        self.risk
    }

    /// The verdict for this finding alone.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The simple command or path that caused it, on one line and cut to 200 characters.
    pub fn piece(&self) -> &str {
        &self.piece
    }

    /// One sentence that says why.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Present exactly when the verdict is [`Verdict::Ask`].
    pub fn grant(&self) -> Option<&Grant> {
        self.grant.as_ref()
    }
}

/// A narrow kind of action that a person can allow for the rest of a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Grant {
    pub(crate) key: String,
    pub(crate) label: String,
}

impl Grant {
    /// What to store and compare, such as `git reset --hard` or `rule:make deploy`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// What to show, at most 80 characters.
    pub fn label(&self) -> &str {
        &self.label
    }
}
