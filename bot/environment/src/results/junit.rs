//! Reads JUnit XML as a stream, so that no depth of nesting can overflow the stack.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use super::{Case, Status};

/// Why a result file is of no use.
#[derive(Debug, thiserror::Error)]
pub enum BadResults {
    /// It is no XML.
    #[error("a result file is not valid XML: {0}")]
    Malformed(#[from] quick_xml::Error),
    /// It ends before its last tag, as when its writer crashed.
    #[error("a result file is cut off")]
    CutOff,
}

/// A document of another kind, such as a coverage report, has no tests.
pub(super) fn read(document: &str) -> Result<Vec<Case>, BadResults> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut cases = Vec::new();
    let mut open: Option<Case> = None;
    let mut depth = 0_usize;
    let mut has_root = false;
    loop {
        match (reader.read_event()?, &mut open) {
            (Event::Start(tag), _) => {
                depth += 1;
                has_root = true;
                begin(&tag, &mut open)?;
            }
            (Event::End(tag), _) => {
                depth -= 1;
                cases.extend(open.take_if(|_| tag.local_name().as_ref() == "testcase"));
            }
            (Event::Text(text), Some(case)) => case.output += &text,
            (Event::CData(text), Some(case)) => case.output += &text,
            (Event::GeneralRef(name), Some(case)) => {
                case.output += &escape::unescape(&format!("&{};", &*name)).unwrap_or_default();
            }
            (Event::Eof, _) if has_root && depth == 0 => return Ok(cases),
            (Event::Eof, _) => return Err(BadResults::CutOff),
            _ => {}
        }
    }
}

fn begin(tag: &BytesStart<'_>, open: &mut Option<Case>) -> Result<(), quick_xml::Error> {
    match (tag.local_name().as_ref(), open) {
        ("testcase", open) => {
            let group = attribute(tag, "classname")?;
            let own = attribute(tag, "name")?;
            // Vitest names a file that does not load twice.
            let is_a_file = group == own && own.contains('.');
            let name = if group.is_empty() || is_a_file { own } else { format!("{group}::{own}") };
            *open = Some(Case { name, status: Status::Passed, output: String::new() });
        }
        ("failure" | "error", Some(case)) => {
            case.status = Status::Failed;
            case.output += &format!("\n{}\n", attribute(tag, "message")?);
        }
        // Surefire and nextest say so of a test that they ran again themselves.
        ("flakyFailure" | "flakyError", Some(case)) if case.status == Status::Passed => {
            case.status = Status::Flaky;
        }
        ("skipped", Some(case)) if case.status != Status::Failed => case.status = Status::Skipped,
        ("system-out" | "system-err", Some(case)) => case.output.push('\n'),
        _ => {}
    }
    Ok(())
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<String, quick_xml::Error> {
    let Some(found) = tag.try_get_attribute(name)? else { return Ok(String::new()) };
    Ok(found.normalized_value(XmlVersion::Implicit1_0)?.trim().to_owned())
}
