//! A Makefile's targets and their recipes, with no variable expanded.

use crate::Tree;
use crate::tree::join;

pub(crate) struct Makefile<'a>(&'a str);

impl<'a> Makefile<'a> {
    /// Empty if the folder has none.
    pub fn of(tree: &'a Tree, folder: &str) -> Self {
        let texts = ["GNUmakefile", "makefile", "Makefile"].map(|name| tree.text(&join(folder, name)));
        Self(texts.into_iter().find(|text| !text.is_empty()).unwrap_or(""))
    }

    pub fn has(&self, target: &str) -> bool {
        self.0.lines().any(|line| is_rule_for(line, target))
    }

    /// Those of a target's prerequisites that have rules of their own.
    pub fn prerequisites(&self, target: &str) -> Vec<&'a str> {
        let rules = self.0.lines().filter(|line| is_rule_for(line, target));
        let listed =
            rules.filter_map(|line| line.split_once(':')).flat_map(|(_, rest)| rest.split_whitespace());
        listed.filter(|name| self.has(name)).collect()
    }

    pub fn recipe(&self, target: &str) -> String {
        let below = self.0.lines().skip_while(|line| !is_rule_for(line, target)).skip(1);
        let recipe = below.map_while(|line| line.strip_prefix('\t'));
        recipe.flat_map(|line| [line.trim_start_matches(['@', '-']), "\n"]).collect()
    }
}

fn is_rule_for(line: &str, target: &str) -> bool {
    let Some((targets, rest)) = line.split_once(':') else { return false };
    let is_rule = !line.starts_with(['\t', '#']) && !targets.contains('=') && !rest.starts_with('=');
    is_rule && targets.split_whitespace().any(|name| name == target)
}
