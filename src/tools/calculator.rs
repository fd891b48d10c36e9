//! The built-in tool that does arithmetic.

use std::f64::consts::{E, PI};

use serde_json::{Value, json};

use super::arithmetic::Number::{self, Real, Rough, Whole};
use super::builtin_source::Builtin;
use baton_protocol::json::{cut, string_at};

const MAX_NESTING: usize = 64;

pub const TOOL: Builtin = Builtin {
    name: "calculator",
    label: "Calculator",
    description: "Evaluates arithmetic, exactly on integers of up to 38 digits and otherwise to 15 digits: \
                  + - * / % ^, brackets, pi, e, and sqrt, abs, round, floor, ceil, \
                  exp, ln, log10, log2, sin, cos, tan (radians), min, max, pow.",
    parameters: || {
        let properties = json!({ "expression": { "type": "string", "description": "Such as (2 + 3) * 4.5" } });
        json!({ "type": "object", "properties": properties, "required": ["expression"], "additionalProperties": false })
    },
    run: |arguments, _| evaluate(string_at(arguments, "/expression")),
};

pub fn evaluate(expression: &str) -> Result<Value, String> {
    let spelled = expression.to_lowercase().replace("**", "^").replace('×', "*").replace('÷', "/").replace('−', "-");
    let mut parser = Parser { rest: &spelled, nesting: 0 };
    let result = parser.expression(0)?;
    if !parser.rest.trim().is_empty() {
        return Err(parser.unexpected());
    } else if !result.as_double().is_finite() {
        return Err("the result is not a finite number, as after a division by zero".to_owned());
    }
    // Fifteen digits hide binary rounding, so that 0.1 + 0.2 is 0.3.
    let rounded = format!("{:.14e}", result.as_double()).parse().unwrap_or(result.as_double());
    Ok(match result {
        Whole(whole) => json!(whole),
        Real(_) if rounded.fract() == 0.0 => json!(rounded as i64),
        Real(_) => json!(rounded),
        Rough(_) => {
            json!(format!("About {}. This is not exact: large numbers were rounded to 15 digits.", json!(rounded)))
        }
    })
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl<'a> Parser<'a> {
    /// Reads operators that bind tighter than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Number, String> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("the expression nests deeper than {MAX_NESTING} levels"));
        }
        let mut left = self.operand()?;
        loop {
            left = match floor {
                0 if self.eat('+') => left.plus(self.expression(1)?),
                0 if self.eat('-') => left.minus(self.expression(1)?),
                0..=1 if self.eat('*') => left.times(self.expression(2)?),
                0..=1 if self.eat('/') => left.over(self.expression(2)?),
                0..=1 if self.eat('%') => match left.modulo(self.expression(2)?) {
                    // A remainder depends on the very digits that were lost, so no estimate of it means anything.
                    Rough(_) => return Err("the numbers are too large for an exact remainder".to_owned()),
                    remainder => remainder,
                },
                _ if self.eat('^') => left.power(self.expression(2)?),
                _ => break,
            };
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Number, String> {
        if self.eat('-') {
            return Ok(self.expression(2)?.negated());
        } else if self.eat('+') {
            return self.expression(2);
        } else if self.rest.starts_with(|it: char| it.is_ascii_digit() || it == '.') {
            return self.number();
        }
        let name = self.take_while(|_, next| next.is_ascii_alphanumeric());
        let arguments = if self.eat('(') { self.arguments()? } else { Vec::new() };
        Ok(match (name, arguments.as_slice()) {
            ("", [value]) => *value,
            ("", []) => return Err(self.unexpected()),
            ("pi", []) => Real(PI),
            ("e", []) => Real(E),
            ("abs", [value]) => value.most(value.negated()),
            ("round", [value]) => value.made_whole(f64::round),
            ("round", [value, places]) => value.rounded_to(*places),
            ("floor", [value]) => value.made_whole(f64::floor),
            ("ceil", [value]) => value.made_whole(f64::ceil),
            ("sqrt", [value]) => value.apply(f64::sqrt),
            ("exp", [value]) => value.apply(f64::exp),
            ("ln", [value]) => value.apply(f64::ln),
            ("log10", [value]) => value.apply(f64::log10),
            ("log2", [value]) => value.apply(f64::log2),
            ("sin", [value]) => value.apply(f64::sin),
            ("cos", [value]) => value.apply(f64::cos),
            ("tan", [value]) => value.apply(f64::tan),
            ("pow", [base, power]) => base.power(*power),
            ("min", [first, rest @ ..]) => rest.iter().copied().fold(*first, Number::least),
            ("max", [first, rest @ ..]) => rest.iter().copied().fold(*first, Number::most),
            _ => return Err(format!("`{}` with {} arguments is not known", cut(name, 40), arguments.len())),
        })
    }

    fn arguments(&mut self) -> Result<Vec<Number>, String> {
        let mut arguments = vec![self.expression(0)?];
        while self.eat(',') {
            arguments.push(self.expression(0)?);
        }
        if self.eat(')') { Ok(arguments) } else { Err(self.unexpected()) }
    }

    fn number(&mut self) -> Result<Number, String> {
        let text = self.take_while(|last, next| "0123456789.e".contains(next) || (last == 'e' && "+-".contains(next)));
        Number::parse(text).ok_or_else(|| format!("`{}` is not a number", cut(text, 40)))
    }

    fn take_while(&mut self, wanted: impl Fn(char, char) -> bool) -> &'a str {
        let previous = std::iter::once(' ').chain(self.rest.chars());
        let end = previous.zip(self.rest.char_indices()).find(|(last, (_, next))| !wanted(*last, *next));
        let (taken, rest) = end.and_then(|(_, (at, _))| self.rest.split_at_checked(at)).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn unexpected(&self) -> String {
        match self.rest.trim() {
            "" => "the expression ends too soon".to_owned(),
            rest => format!("the expression cannot be read at `{}`", cut(rest, 40)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::evaluate;

    #[test]
    fn follows_the_usual_precedence() {
        for (expression, result) in [
            ("17 * 23", "391"),
            ("2 + 3 * 4 - 10 / 4", "11.5"),
            ("10 - 3 - 2", "5"),
            ("-2^2", "-4"),
            ("2 ** 3 ** 2", "512"),
            ("2^-1 * 4", "2"),
            ("0.1 + 0.2", "0.3"),
            (" SQRT(16) × max(1, 2.5e1) ", "100"),
            ("round(2 / 3, 2)", "0.67"),
            ("9007199254740991", "9007199254740991"),
        ] {
            assert_eq!(evaluate(expression).unwrap().to_string(), result, "{expression}");
        }
    }

    #[test]
    fn explains_what_it_cannot_do() {
        for (expression, problem) in [
            ("1 / 0", "division by zero"),
            ("1,000 + 1", "at `,000 + 1`"),
            ("(1 + 2", "ends too soon"),
            ("log(10)", "`log` with 1 arguments"),
            (&"(".repeat(100_000), "deeper than 64"),
            (&"-".repeat(100_000), "deeper than 64"),
        ] {
            assert!(evaluate(expression).unwrap_err().contains(problem), "{problem}");
        }
    }
}
