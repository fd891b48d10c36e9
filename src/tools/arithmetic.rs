//! The calculator's numbers. Integers stay exact for as long as they fit in 128 bits.

use std::cmp::Ordering;

use baton_protocol::decimal::Decimal;

/// A double holds 15 digits for certain, so from here on it may be wrong before the decimal point.
const ROUNDED_FROM: f64 = 1e15;

#[derive(Clone, Copy)]
pub enum Number {
    Whole(i128),
    Real(f64),
    /// This number, or one that led to it, was too large to keep all of its whole digits.
    Rough(f64),
}

use Number::{Real, Rough, Whole};

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let whole = Decimal::parse(text).and_then(|decimal| decimal.to_string().parse().ok());
        whole.map(Whole).or_else(|| Some(Self::derived(text.parse().ok()?, &[])))
    }

    pub fn as_double(self) -> f64 {
        match self {
            Whole(whole) => whole as f64,
            Real(double) | Rough(double) => double,
        }
    }

    /// Wraps a result that was worked out in doubles from `operands`.
    fn derived(result: f64, operands: &[Self]) -> Self {
        let is_rough = |operand: &Self| matches!(operand, Rough(_)) || operand.as_double().abs() >= ROUNDED_FROM;
        if result.abs() >= ROUNDED_FROM || operands.iter().any(is_rough) { Rough(result) } else { Real(result) }
    }

    pub fn apply(self, function: fn(f64) -> f64) -> Self {
        Self::derived(function(self.as_double()), &[self])
    }

    /// Uses `exactly` if both numbers are whole and it has an answer.
    fn combine(self, other: Self, exactly: fn(i128, i128) -> Option<i128>, roughly: fn(f64, f64) -> f64) -> Self {
        if let (Whole(left), Whole(right)) = (self, other)
            && let Some(result) = exactly(left, right)
        {
            return Whole(result);
        }
        Self::derived(roughly(self.as_double(), other.as_double()), &[self, other])
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, i128::checked_add, |left, right| left + right)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, i128::checked_sub, |left, right| left - right)
    }

    pub fn times(self, other: Self) -> Self {
        self.combine(other, i128::checked_mul, |left, right| left * right)
    }

    pub fn over(self, other: Self) -> Self {
        let exactly = |left: i128, right| left.checked_div(right).filter(|_| left.checked_rem(right) == Some(0));
        self.combine(other, exactly, |left, right| left / right)
    }

    pub fn modulo(self, other: Self) -> Self {
        self.combine(other, i128::checked_rem, |left, right| left % right)
    }

    pub fn power(self, other: Self) -> Self {
        self.combine(other, |base, power| base.checked_pow(power.try_into().ok()?), f64::powf)
    }

    pub fn least(self, other: Self) -> Self {
        self.combine(other, |left, right| Some(left.min(right)), |left, right| choose(left, right, Ordering::Less))
    }

    pub fn most(self, other: Self) -> Self {
        self.combine(other, |left, right| Some(left.max(right)), |left, right| choose(left, right, Ordering::Greater))
    }

    pub fn negated(self) -> Self {
        Whole(0).minus(self)
    }

    /// `rounding` is one of the functions that give a whole number.
    pub fn made_whole(self, rounding: fn(f64) -> f64) -> Self {
        match self {
            Whole(_) => self,
            Real(double) if double.is_finite() => Whole(rounding(double) as i128),
            _ => self.apply(rounding),
        }
    }

    pub fn rounded_to(self, places: Self) -> Self {
        if matches!(self, Whole(_)) && places.as_double() >= 0.0 {
            return self;
        }
        let scale = 10_f64.powf(places.as_double());
        Self::derived((self.as_double() * scale).round() / scale, &[self, places])
    }
}

/// `f64::min` and `f64::max` would hide an operand that is not a number.
fn choose(left: f64, right: f64, wanted: Ordering) -> f64 {
    left.partial_cmp(&right).map_or(f64::NAN, |order| if order == wanted { left } else { right })
}
