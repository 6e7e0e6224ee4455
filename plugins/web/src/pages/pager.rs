//! Links between the pages of one view.

use askama::Template;
use askama::filters::HtmlSafe;

#[derive(Template)]
#[template(path = "pager.html")]
pub(super) struct Pager {
    /// From 1.
    pub current: usize,
    last: usize,
    query: String,
}

impl HtmlSafe for Pager {}

impl Pager {
    /// A page that does not exist gives the nearest that does.
    pub fn new(query: String, wanted: usize, pages: usize) -> Self {
        let last = pages.max(1);
        Self { current: wanted.clamp(1, last), last, query }
    }

    fn turns(&self) -> [[(&'static str, &'static str, Option<String>); 2]; 2] {
        let to = |page| {
            let exists = page != self.current && (1..=self.last).contains(&page);
            exists.then(|| format!("?{}&page={page}", self.query))
        };
        [
            [("First", "«", to(1)), ("Back", "Back", to(self.current - 1))],
            [("Next", "Next", to(self.current + 1)), ("Last", "»", to(self.last))],
        ]
    }
}
