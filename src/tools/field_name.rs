//! Tells when a server could take two field names for the same field.

/// Servers variously ignore case and punctuation, and read `a[b]` or `a.b` as a part of `a`. So `filter[owner]`
/// overlaps `Filter_Owner`, `filter` and `filter[owner][ne]`, but not `filter[status]`.
pub fn overlap(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(parts);
    let contains = |outer: &[String], inner: &[String]| {
        !outer.is_empty()
            && (1..=inner.len()).filter_map(|end| inner.get(..end)).any(|it| it.concat() == outer.concat())
    };
    first == second || contains(&first, &second) || contains(&second, &first)
}

fn parts(name: &str) -> Vec<String> {
    let plain = |part: &str| part.to_uppercase().replace(|it: char| !it.is_alphanumeric(), "");
    name.split(['[', '.']).map(plain).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::overlap;

    #[test]
    fn finds_twins_and_parts_but_not_siblings() {
        for name in ["Filter[Owner]", "filter.owner", "filter_owner[]", "filter", "filter[]", "filter[owner][ne]"] {
            assert!(overlap("filter[owner]", name) && overlap(name, "filter[owner]"), "{name}");
        }
        for name in ["filter[status]", "filter.status", "filters", "owner", "filter[owner_name]", ""] {
            assert!(!overlap("filter[owner]", name), "{name}");
        }
    }
}
