//! Reads compare's input, which is JSON Lines with a case on each.

use std::collections::BTreeMap;

use serde::Deserialize;

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::lexer::{Outline, abridged};
use baton_protocol::raw::RawJson;
use baton_protocol::{json, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object, such as {\"input\": \"Hello\"}")]
struct Line {
    name: Option<String>,
    input: Option<String>,
    turns: Option<Vec<String>>,
    tool_outputs: Option<BTreeMap<String, RawJson>>,
    ignore: Option<Vec<String>>,
}

pub struct Case {
    pub line: usize,
    pub name: String,
    pub turns: Vec<String>,
    /// Each tool's output is listed under the tool's name.
    pub tool_outputs: BTreeMap<String, RawJson>,
    /// These fields of structured answers and arguments hold free wording, and are not compared.
    pub ignore: Vec<String>,
}

pub fn parse(file: &[u8]) -> Result<Vec<Case>> {
    let text = std::str::from_utf8(file).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Error::invalid("The cases are not UTF-8 text. Save the file as UTF-8."))?;
    let lines = (1..).zip(text.trim_start_matches('\u{FEFF}').lines()).filter(|(_, line)| !line.trim().is_empty());
    let case =
        |(number, line)| read(number, line).map_err(|problem| Error::invalid(format!("Line {number}: {problem}.")));
    let cases = lines.take(limits::COMPARE_CASES + 1).map(case).collect::<Result<Vec<_>>>()?;
    match cases.len() {
        0 => Err(Error::invalid("There are no cases. Put one on each line, such as {\"input\": \"Hello\"}.")),
        1..=limits::COMPARE_CASES => Ok(cases),
        _ => {
            Err(Code::TooLarge
                .because(format!("One run takes at most {} cases. Split the file.", limits::COMPARE_CASES)))
        }
    }
}

fn read(number: usize, text: &str) -> Result<Case, String> {
    if !text.trim().starts_with('{') {
        return Err("each line must be one JSON object, such as {\"input\": \"Hello\"}".to_owned());
    }
    let json = text.trim().as_bytes();
    let parse =
        |json: &[u8]| json::parse::<Line>(json).map_err(|problem| problem.replace(" at line 1 column", " at column"));
    Outline::of(json).ensure_fits_a_tree()?;
    abridged(json).map(|copy| parse(&copy)).transpose()?;
    let line = parse(json)?;
    let turns = match (line.input, line.turns) {
        (Some(input), None) => vec![input],
        (None, Some(turns)) => turns,
        _ => return Err("give exactly one of `input` and `turns`".to_owned()),
    };
    let Some(first) = turns.first().filter(|_| turns.iter().all(|turn| !turn.trim().is_empty())) else {
        return Err("an input is empty".to_owned());
    };
    let name = line.name.unwrap_or_else(|| json::cut(first.trim(), 40).to_owned());
    Ok(Case {
        line: number,
        name,
        turns,
        tool_outputs: line.tool_outputs.unwrap_or_default(),
        ignore: line.ignore.unwrap_or_default(),
    })
}
