//! Reads shell text. No syntax is understood yet, so every command is opaque.

use crate::scan::Scan;

pub(crate) fn read(text: &str, scan: &mut Scan<'_>) {
    scan.piece = text.into();
    scan.opaque("cannot be parsed");
}
