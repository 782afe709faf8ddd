//! What is read from disk. Whatever loads is also judged, so that the rules see odd input too.

use std::{io::Write, path::Path};

use flate2::{Compression, write::GzEncoder};
use mcprove_base::{Limits, json};
use mcprove_doc::Source;
use mcprove_mock::{Files, Mock, Options};
use mcprove_model::{Contract, Transcript, contract::diff, recording, traffic::Traffic};
use mcprove_runner::{Control, Settings, artifacts, baseline, check, config::Config, init};
use mcprove_suite::Suite;

use crate::{block_on, rng_for};

fn with_file(name: &str, contents: &[u8], work: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    work(&folder.path().join(name));
}

/// What loads can be written and loaded again, and a cut anywhere loses only the line that it falls in.
pub fn transcripts(input: &[u8]) {
    let source = Source::new("in.jsonl", String::from_utf8_lossy(input));
    let Ok(Some(transcript)) = recording::load(&source) else {
        return;
    };
    check::file(&source, &Settings::default()).unwrap();
    recording::contract(&Traffic::of(&transcript));
    init::from_recording(&transcript, &Settings::default());

    let written = transcript.to_jsonl();
    let cut = rng_for(input).usize(written.find('\n').unwrap()..=written.len());
    with_file("cut.jsonl", &written.as_bytes()[..cut], |path| {
        let read = Transcript::load(&Source::read(path, &Limits::default()).unwrap()).unwrap();
        let whole_lines = written
            .bytes()
            .take(cut + 1)
            .filter(|&byte| byte == b'\n')
            .count();
        assert_eq!(read.events.len(), whole_lines - 1);
    });
}

/// YAML that we write reads back the same. Each kind of document is loaded or refused.
pub fn documents(input: &[u8]) {
    with_file("in.yaml", input, |path| {
        let limits = Limits {
            document_bytes: 1 << 20,
            ..Limits::default()
        };
        let Ok(source) = Source::read(path, &limits) else {
            return;
        };
        if let Ok(value) = source.value() {
            assert!(json::same(
                &Source::new("", mcprove_doc::to_yaml(&value))
                    .value()
                    .unwrap(),
                &value
            ));
            drop(baseline::from_value(value));
        }
        drop((
            Suite::load(path, None, &limits),
            Config::load(path, &limits),
        ));
        if let Ok(contract) = Contract::load(&source) {
            check::file(&source, &Settings::default()).unwrap();
            assert!(diff::changes(&contract, &contract).is_empty());
        }
        let contract = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/documents/contract.yaml");
        let files = Files {
            sources: vec![contract.into()],
            stubs: vec![path.to_owned()],
            data: None,
        };
        drop(Mock::load(
            files,
            Options {
                limits,
                ..Options::default()
            },
        ));
    });
}

/// An archive is judged or refused. Since checksums stop most changes at the door, text is packed here first.
pub fn archives(input: &[u8]) {
    let is_packed = input.starts_with(b"PK") || input.starts_with(&[0x1f, 0x8b]);
    with_file(
        "in.tgz",
        &if is_packed {
            input.to_vec()
        } else {
            pack(input)
        },
        |path| {
            let mut settings = Settings::default();
            settings.wire.limits = Limits {
                unpacked_bytes: 1 << 20,
                items: 1000,
                ..Limits::default()
            };
            let request = artifacts::Request {
                paths: vec![(path.to_owned(), None)],
                ..Default::default()
            };
            let outcome = block_on(artifacts::check(&request, &settings, &Control::default()));
            assert!(
                is_packed || outcome.is_ok() || input.len() > 4000,
                "{}",
                outcome.unwrap_err()
            );
        },
    );
}

/// Each `== name` line starts a file, and `== name -> target` is a link.
fn pack(listing: &[u8]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for section in String::from_utf8_lossy(listing).split("== ").skip(1) {
        let (name, contents) = section.split_once('\n').unwrap_or((section, ""));
        let (name, target) = name.split_once(" -> ").unwrap_or((name, ""));
        let mut header = tar::Header::new_old();
        // Set as bytes, because the builder refuses the names that matter most.
        let raw = header.as_old_mut();
        raw.name
            .iter_mut()
            .zip(name.bytes())
            .chain(raw.linkname.iter_mut().zip(target.bytes()))
            .for_each(|(to, byte)| *to = byte);
        header.set_entry_type(if target.is_empty() {
            tar::EntryType::Regular
        } else {
            tar::EntryType::Symlink
        });
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        archive.append(&header, contents.as_bytes()).unwrap();
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(&archive.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}
