//! What comes of holding an answer against the store.

use mcprove_model::trial::{Claim, Fault, Spot};

pub enum Verdict {
    Holds(Fault),
    Unknown(Fault, Doubt),
    Violated(Box<Violation>),
}

/// Why an answer that is not as expected is no violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    ListMayBeFull,
    /// No plainer value or earlier record shows what the view does as a rule.
    NoControl,
    Described,
    KeptInMemory,
}

impl Doubt {
    pub fn reason(self) -> &'static str {
        match self {
            Self::ListMayBeFull => "the list may have been full",
            Self::NoControl => "no view gives a plain value back whole",
            Self::Described => "its description allows for what it did",
            Self::KeptInMemory => "no record outlives a restart",
        }
    }
}

/// A contradiction, as claims about the steps of a walk.
#[derive(Clone, Debug)]
pub struct Violation {
    pub fault: Fault,
    /// The operation to blame.
    pub operation: String,
    /// Tells it from others of that fault and operation.
    pub cause: &'static str,
    pub message: String,
    /// What the server has said, by step.
    pub premises: Vec<(usize, Claim)>,
    /// What follows from that, by step. One of these has failed.
    pub conclusions: Vec<(usize, Claim)>,
    /// What the claims need to be captured, by step.
    pub captures: Vec<(usize, String, Spot)>,
    /// Steps that must be made, though a correct server may refuse them.
    pub attempts: Vec<usize>,
    /// A full list would explain it, so only a short trial can show it.
    pub needs_few_records: bool,
    /// The same calls have worked with a plainer value, so a wrong role in the map cannot explain it.
    pub has_control: bool,
}

impl Violation {
    pub fn new(fault: Fault, operation: &str, cause: &'static str, message: String) -> Self {
        Self {
            fault,
            operation: operation.to_owned(),
            cause,
            message,
            premises: Vec::new(),
            conclusions: Vec::new(),
            captures: Vec::new(),
            attempts: Vec::new(),
            needs_few_records: false,
            has_control: false,
        }
    }

    pub fn with_control(mut self) -> Self {
        self.has_control = true;
        self
    }

    pub fn given(mut self, step: usize, claims: impl IntoIterator<Item = Claim>) -> Self {
        self.premises
            .extend(claims.into_iter().map(|it| (step, it)));
        self
    }

    pub fn given_accepted(self, steps: impl IntoIterator<Item = usize>) -> Self {
        let steps = steps.into_iter();
        steps.fold(self, |it, step| it.given(step, [Claim::Accepted]))
    }

    pub fn then(mut self, step: usize, claims: impl IntoIterator<Item = Claim>) -> Self {
        self.conclusions
            .extend(claims.into_iter().map(|it| (step, it)));
        self
    }

    /// The later step should have been answered just as the earlier one.
    pub fn then_repeats(mut self, earlier: usize, later: usize) -> Self {
        let variable = "before".to_owned();
        self.captures
            .push((earlier, variable.clone(), Spot::Path("$".into())));
        self.then(later, [Claim::Repeats(variable)])
    }
}
