//! A template is text with `{placeholders}`.

/// Filling takes one pass, so a value that looks like a placeholder stays text.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Hole(Placeholder),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placeholder {
    User,
    Claim(String),
    /// This names a tool's argument, or is `date` in instructions.
    Named(String),
}

impl Template {
    pub fn literal(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }

    /// Braces are text unless they hold `user`, `claims.x`, or a name that `is_name` accepts.
    pub fn parse(text: &str, is_name: impl Fn(&str) -> bool) -> Self {
        let mut stretches = text.split('{');
        let mut pieces = vec![Piece::Text(stretches.next().unwrap_or_default().to_owned())];
        for stretch in stretches {
            let hole = stretch.split_once('}').and_then(|(name, rest)| match name.trim() {
                "user" => Some((Placeholder::User, rest)),
                name => match name.strip_prefix("claims.") {
                    Some(path) => Some((Placeholder::Claim(path.to_owned()), rest)),
                    None => is_name(name).then(|| (Placeholder::Named(name.to_owned()), rest)),
                },
            });
            match hole {
                Some((placeholder, rest)) => pieces.extend([Piece::Hole(placeholder), Piece::Text(rest.to_owned())]),
                None => pieces.push(Piece::Text(format!("{{{stretch}"))),
            }
        }
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Self(pieces)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Hole(placeholder) => Some(placeholder),
            Piece::Text(_) => None,
        })
    }

    /// Gives the placeholder if the template holds nothing else.
    pub fn only(&self) -> Option<&Placeholder> {
        self.placeholders().next().filter(|_| self.0.len() == 1)
    }

    pub fn fill<E>(&self, mut value: impl FnMut(&Placeholder) -> Result<String, E>) -> Result<String, E> {
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Hole(placeholder) => value(placeholder),
        };
        self.0.iter().map(fill).collect()
    }
}
