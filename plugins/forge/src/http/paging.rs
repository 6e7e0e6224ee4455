//! Lists that come a page at a time.

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Http, header};
use crate::{Kind, Result};

const PAGE: usize = 100;
/// A longer list is an error, since a part of it could show CI as passed when it is not.
const MAX_PAGES: usize = 50;

impl Http {
    /// A whole list.
    pub async fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.first(path, usize::MAX).await
    }

    /// The start of a list.
    pub async fn first<T: DeserializeOwned>(&self, path: &str, limit: usize) -> Result<Vec<T>> {
        // Gitea writes an empty list as `null` here and there.
        self.wrapped(path, limit, |page: Option<Vec<T>>| page.unwrap_or_default()).await
    }

    /// The start of a list whose pages are objects.
    pub async fn wrapped<P: DeserializeOwned, T>(
        &self,
        path: &str,
        limit: usize,
        open: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let mut first = self.url(path)?;
        let size = limit.clamp(1, PAGE);
        let size_key = if self.site.kind == Kind::Gitea { "limit" } else { "per_page" };
        first.query_pairs_mut().append_pair(size_key, &size.to_string());
        let numbered = |page: usize| {
            let mut url = first.clone();
            url.query_pairs_mut().append_pair("page", &page.to_string());
            url
        };
        let mut items = Vec::new();
        let mut url = numbered(1);
        for page in 1..=MAX_PAGES {
            let answer = self.get_cached(&url).await?;
            let found = open(self.decode(&Method::GET, &url, &answer.body)?);
            let count = found.len();
            items.extend(found);
            let number = |name| header(&answer.headers, name).and_then(|text| text.parse::<usize>().ok());
            let next = match self.site.kind {
                Kind::GitHub => next_link(&answer.headers, &url),
                // Their links name the server's own idea of its address, and Gitea often has none.
                Kind::GitLab => number("x-next-page").map(numbered),
                Kind::Gitea => number("x-total-count")
                    .filter(|total| count > 0 && items.len() < *total)
                    .map(|_| numbered(page + 1)),
            };
            match next {
                Some(next) if items.len() < limit => url = next,
                _ => {
                    if count >= size && items.len() < limit {
                        // A full last page stays the same, ETag and all, when another comes after it.
                        self.cache.lock().take(&url);
                    }
                    items.truncate(limit);
                    return Ok(items);
                }
            }
        }
        Err(self.bad_answer(&Method::GET, &first, &format!("it has over {MAX_PAGES} pages")))
    }
}

fn next_link(headers: &HeaderMap, base: &Url) -> Option<Url> {
    let links = header(headers, "link")?.split('<').filter_map(|link| link.split_once('>'));
    links.filter(|(_, rest)| rest.contains("rel=\"next\"")).find_map(|(target, _)| base.join(target).ok())
}
