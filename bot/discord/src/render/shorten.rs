//! Makes text fit one message. Long quotes and blocks give way first, so the host's own lines stay.

use threadwright_host::Span;

const SHORTEST_SPAN: usize = 200;
const LONGEST_SPAN: usize = 6000;
/// A card's deadline or outcome is in its last few spans.
const KEPT_AT_THE_END: usize = 6;

/// As much of the spans as `fits` accepts, with each gap marked.
pub(super) fn shortened(spans: &[Span], fits: impl Fn(&[Span]) -> bool) -> Vec<Span> {
    let capped = |cap: usize| -> Vec<Span> { spans.iter().flat_map(|span| cap_span(span, cap)).collect() };
    if let Some(spans) = largest(SHORTEST_SPAN, LONGEST_SPAN, capped, &fits) {
        return spans;
    }
    let spans = capped(SHORTEST_SPAN);
    let gap = [Span::Plain("\n… more left out …\n".into())];
    let without_middle = |kept: usize| {
        let (head, rest) = spans.split_at(kept);
        let tail = &rest[rest.len().saturating_sub(KEPT_AT_THE_END.min(kept))..];
        [head, &gap, tail].concat()
    };
    largest(0, spans.len().min(LONGEST_SPAN), without_middle, &fits).unwrap_or_default()
}

/// Bisects for the largest size whose text fits.
fn largest(
    mut low: usize,
    mut high: usize,
    make: impl Fn(usize) -> Vec<Span>,
    fits: impl Fn(&[Span]) -> bool,
) -> Option<Vec<Span>> {
    let mut best = Some(make(low)).filter(|spans| fits(spans))?;
    while low < high {
        let middle = (low + high).div_ceil(2);
        let candidate = make(middle);
        if fits(&candidate) {
            low = middle;
            best = candidate;
        } else {
            high = middle - 1;
        }
    }
    Some(best)
}

fn cap_span(span: &Span, cap: usize) -> Vec<Span> {
    let (Span::Plain(text)
    | Span::Strong(text)
    | Span::Code(text)
    | Span::Quote(text)
    | Span::Block { text, .. }) = span
    else {
        return vec![span.clone()];
    };
    let Some((end, _)) = text.char_indices().nth(cap) else { return vec![span.clone()] };
    let gap = format!("… {} characters left out …", text[end..].chars().count());
    let head = text[..end].to_owned();
    match span {
        Span::Quote(_) => vec![Span::Quote(head), Span::Plain(gap + "\n")],
        Span::Strong(_) => vec![Span::Strong(head), Span::Plain(gap)],
        Span::Plain(_) => vec![Span::Plain(head + &gap)],
        // The end of a command or a log matters as much as its start.
        _ => {
            let language = if let Span::Block { language, .. } = span { language.as_str() } else { "" };
            let block = |text: String| Span::Block { language: language.to_owned(), text };
            let tail = text.char_indices().nth_back(cap / 3 - 1).map_or("", |(at, _)| &text[at..]);
            vec![block(text.chars().take(cap - cap / 3).collect()), Span::Plain(gap), block(tail.to_owned())]
        }
    }
}
