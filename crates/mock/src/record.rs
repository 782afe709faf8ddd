//! Writes a recording as it happens, so that a recorder that is killed leaves a usable file.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use mcprove_model::{Endpoint, Transcript, doc::Source};
use mcprove_wire::proxy::Tap;

/// Adds to the file, since a client may start its server many times. `on_failure` hears of the first write that fails.
pub fn tap(
    path: &Path,
    endpoint: &Endpoint,
    on_failure: impl Fn(&str) + Send + Sync + 'static,
) -> io::Result<Arc<Tap>> {
    let name = path.display().to_string();
    let file = open(path).map_err(|error| io::Error::new(error.kind(), format!("cannot record to {name}: {error}")))?;
    let has_failed = AtomicBool::new(false);
    Ok(Tap::new(endpoint, move |event| {
        // One write for each line, so that the lines of several recorders never mix.
        if let Err(error) = (&file).write_all(event.to_line().as_bytes())
            && !has_failed.swap(true, Relaxed)
        {
            on_failure(&format!("cannot record to {name}: {error}"));
        }
    }))
}

fn open(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    let mut first_line = String::new();
    BufReader::new(&file).take(4096).read_line(&mut first_line)?;
    if first_line.is_empty() {
        file.write_all(Transcript::default().to_jsonl().as_bytes())?;
        return Ok(file);
    }
    if !Transcript::is_transcript(&Source::new(path, first_line)) {
        return Err(io::Error::other("it exists, and is not a transcript"));
    }
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    // An earlier recorder may have been cut off in mid-line.
    file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
    Ok(file)
}
