//! Cuts a diff into pages that a phone lays out at once.

use std::ops::Range;

use super::Row;

/// A page's weight. A row weighs 1, and 1 more for each `BYTES_A_LINE`.
const PAGE: usize = 1_500;
const BYTES_A_LINE: usize = 100;
const HEADING: usize = 10;

/// Some of one file's rows.
#[derive(Debug)]
pub(crate) struct Part {
    pub file: usize,
    pub rows: Range<usize>,
}

/// Only a file that is too long for any page is split.
pub(crate) fn pages(files: &[Vec<Row>]) -> Vec<Vec<Part>> {
    let weight = |row: &Row| 1 + row.text.len() / BYTES_A_LINE;
    let mut pages = Vec::new();
    let mut page = Vec::new();
    let mut used = 0;
    for (file, rows) in files.iter().enumerate() {
        let whole = HEADING + rows.iter().map(weight).sum::<usize>();
        if used + whole > PAGE && (whole <= PAGE || used > PAGE / 2) {
            pages.push(std::mem::take(&mut page));
            used = 0;
        }
        used += HEADING;
        let mut start = 0;
        for (index, row) in rows.iter().enumerate() {
            if used + weight(row) > PAGE {
                page.push(Part { file, rows: start..index });
                pages.push(std::mem::take(&mut page));
                start = index;
                used = HEADING;
            }
            used += weight(row);
        }
        page.push(Part { file, rows: start..rows.len() });
    }
    pages.push(page);
    pages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Kind;

    #[test]
    fn every_file_and_row_is_on_one_page_in_order() {
        let row =
            |width| Row { kind: Kind::Added, old: None, new: None, text: "x".repeat(width), is_piece: false };
        let sizes = [(0, 0), (1, 0), (700, 5), (1_490, 5), (1_491, 5), (4_000, 5), (200, 2_000)];
        for shapes in sizes.iter().flat_map(|one| sizes.map(|other| [*one, other, *one])) {
            let files = shapes.map(|(rows, width)| (0..rows).map(|_| row(width)).collect::<Vec<_>>());
            let pages = pages(&files);
            let on_page = |page: &Vec<Part>| page.iter().map(|part| HEADING + part.rows.len()).sum::<usize>();
            assert!(pages.iter().all(|page| (1..=PAGE).contains(&on_page(page))), "{shapes:?}");
            for (file, rows) in files.iter().enumerate() {
                let parts: Vec<_> = pages.iter().flatten().filter(|part| part.file == file).collect();
                assert!(parts.iter().flat_map(|part| part.rows.clone()).eq(0..rows.len()), "{shapes:?}");
                assert_eq!(parts.len() == 1, rows.len() <= 1_490 && shapes[file].1 < 100, "{shapes:?}");
            }
        }
    }
}
