//! How a mistake in the configuration is reported.

/// A problem has the form `field: cause and fix`. It is public at `/health`, so it never quotes a value.
pub type Problem = String;

/// Puts a field's name in front of a problem.
pub fn at(field: &str) -> impl Fn(Problem) -> Problem {
    move |problem| format!("{field}: {problem}")
}

pub fn ensure(is_true: bool, problem: &str) -> Result<(), Problem> {
    if is_true { Ok(()) } else { Err(problem.to_owned()) }
}

/// Adds a problem to the list and carries on with a default, so that one run finds every problem.
pub fn or_report<T: Default>(loaded: Result<T, Problem>, problems: &mut Vec<Problem>) -> T {
    match loaded {
        Ok(value) => value,
        Err(problem) => {
            problems.push(problem);
            T::default()
        }
    }
}
