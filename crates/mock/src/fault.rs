//! The ways in which a stub can fail on purpose: their names in a file, and their effects.

use mcprove_doc::{Node, Parsed};
use mcprove_model::rpc;
use mcprove_wire::server::Outcome;

use crate::generate;

#[derive(Clone, Copy)]
pub enum Misbehaviour {
    Hang,
    ToolError,
    RpcError,
    HttpStatus(u16),
    Drop,
    BadJson,
    Exit,
}

const NAMED: [(&str, Misbehaviour); 10] = [
    ("hang", Misbehaviour::Hang),
    ("is_error", Misbehaviour::ToolError),
    ("rpc_error", Misbehaviour::RpcError),
    ("http_401", Misbehaviour::HttpStatus(401)),
    ("http_429", Misbehaviour::HttpStatus(429)),
    ("http_500", Misbehaviour::HttpStatus(500)),
    ("http_503", Misbehaviour::HttpStatus(503)),
    ("drop", Misbehaviour::Drop),
    ("bad_json", Misbehaviour::BadJson),
    ("exit", Misbehaviour::Exit),
];

impl Misbehaviour {
    pub fn read(node: &Node) -> Parsed<Self> {
        let written = node.str()?;
        match NAMED.iter().find(|(name, _)| *name == written) {
            Some((_, fault)) => Ok(*fault),
            None => {
                let names = NAMED.map(|(name, _)| name).join(", ");
                Err(node.problem(format!("the faults are {names}")))
            }
        }
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Hang => Outcome::Hang,
            Self::ToolError => generate::tool_failure("The tool failed."),
            Self::RpcError => Outcome::error(rpc::INTERNAL_ERROR, "Internal error"),
            Self::HttpStatus(status) => Outcome::Status(status),
            Self::Drop => Outcome::Drop,
            Self::BadJson => Outcome::BadJson,
            Self::Exit => Outcome::Exit,
        }
    }
}
