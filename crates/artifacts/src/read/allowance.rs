//! The limits on what is read of a folder or an archive.

use std::{
    io::{self, Read},
    path::Path,
};

use mcprove_base::{Limits, text};
use mcprove_doc::DocError;

use crate::{File, Tree};

/// How much more of one folder or archive may be read.
pub struct Allowance<'a> {
    pub path: &'a Path,
    pub limits: &'a Limits,
    entries: usize,
    pub bytes: u64,
}

impl<'a> Allowance<'a> {
    pub fn new(path: &'a Path, limits: &'a Limits) -> Self {
        Self {
            path,
            limits,
            entries: limits.items,
            bytes: limits.unpacked_bytes as u64,
        }
    }

    pub fn take_entry(&mut self) -> Result<(), DocError> {
        let too_many = || {
            format!(
                "it has over {} entries (raise the limit with --max-items)",
                self.limits.items
            )
        };
        self.entries = self
            .entries
            .checked_sub(1)
            .ok_or_else(|| DocError::new(self.path, too_many()))?;
        Ok(())
    }

    pub fn exhausted(&self) -> DocError {
        let limit = text::bytes(self.limits.unpacked_bytes as u64);
        DocError::new(
            self.path,
            format!("it holds over {limit} (raise the limit with --max-unpacked-size)"),
        )
    }

    pub fn too_large(&self) -> String {
        format!(
            "it is over {} (raise the limit with --max-document-size)",
            text::bytes(self.limits.document_bytes as u64)
        )
    }

    /// Counts what really comes out, since a header may lie about the size.
    pub fn copy(&mut self, content: impl Read, into: &mut impl io::Write) -> Result<u64, DocError> {
        let copied = io::copy(&mut content.take(self.bytes.saturating_add(1)), into);
        let copied =
            copied.map_err(|error| DocError::new(self.path, format!("cannot read it: {error}")))?;
        self.bytes = self
            .bytes
            .checked_sub(copied)
            .ok_or_else(|| self.exhausted())?;
        Ok(copied)
    }

    pub fn pass_over(&mut self, content: impl Read) -> Result<(), DocError> {
        self.copy(content, &mut io::sink()).map(drop)
    }

    /// Of a binary file, only the start is kept.
    pub fn read(
        &mut self,
        tree: &Tree,
        path: &str,
        mut content: impl Read,
    ) -> Result<File, DocError> {
        let (mut bytes, most) = (Vec::new(), self.limits.document_bytes);
        self.copy((&mut content).take(File::HEAD as u64), &mut bytes)?;
        let is_binary = File::is_binary(&bytes);
        if !is_binary {
            self.copy(
                (&mut content).take(most.saturating_sub(bytes.len()) as u64 + 1),
                &mut bytes,
            )?;
        }
        self.pass_over(content)?;
        Ok(tree.file(
            path,
            if is_binary || bytes.len() <= most {
                Ok(&bytes)
            } else {
                Err(self.too_large())
            },
            self.limits,
        ))
    }
}
