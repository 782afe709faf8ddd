//! Gives each name that a server looks up a made-up address (RFC 1035).

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Mutex,
};

use mcprove_base::lock;

pub const PORT: u16 = 53;
/// How a look-up that nobody answers is shown.
pub const SERVER: &str = "a name server";
/// Kept for documentation (RFC 5737), so no real host has one of these.
const NETWORK: [u8; 3] = [203, 0, 113];
const MOST_NAMES: usize = 254;
const HEADER: usize = 12;
const IPV4_QUESTION: [u8; 4] = [0, 1, 0, 1];

/// In the order of their addresses.
#[derive(Default)]
pub struct Names(Mutex<Vec<String>>);

impl Names {
    pub fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        answer(query, &mut lock(&self.0))
    }

    /// By the name that the server looked up, if it did.
    pub fn describe(&self, address: SocketAddr) -> String {
        let names = lock(&self.0);
        match (0..names.len()).find(|index| address_of(*index) == address.ip()) {
            Some(index) => format!("{}:{}", names[index], address.port()),
            None => address.to_string(),
        }
    }
}

fn address_of(index: usize) -> Ipv4Addr {
    let [a, b, c] = NETWORK;
    Ipv4Addr::new(a, b, c, index as u8 + 1)
}

fn answer(query: &[u8], names: &mut Vec<String>) -> Option<Vec<u8>> {
    let (mut labels, mut end) = (Vec::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(end)?) {
        labels.push(String::from_utf8_lossy(query.get(end + 1..=end + length)?).to_lowercase());
        end += 1 + length;
    }
    let (question, name) = (query.get(HEADER..end + 5)?, labels.join("."));
    if !names.contains(&name) && names.len() < MOST_NAMES {
        names.push(name.clone());
    }
    let index = names
        .iter()
        .position(|known| *known == name)
        .filter(|_| question.ends_with(&IPV4_QUESTION));
    // Its id; a final answer, with no error; one question; one record or none.
    let head = [
        query[0],
        query[1],
        0x85,
        0x80,
        0,
        1,
        0,
        index.is_some().into(),
        0,
        0,
        0,
        0,
    ];
    let mut answer = [&head, question].concat();
    if let Some(index) = index {
        // The name is that of the question, and the record holds for a minute.
        answer.extend(
            [0xC0, HEADER as u8]
                .into_iter()
                .chain(IPV4_QUESTION)
                .chain([0, 0, 0, 60, 0, 4]),
        );
        answer.extend(address_of(index).octets());
    }
    Some(answer)
}

#[test]
fn a_query_that_is_cut_short_gets_no_answer() {
    let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x03API\x04test\0\0\x01\0\x01";
    let mut names = Vec::new();
    assert!((0..query.len()).all(|length| answer(&query[..length], &mut names).is_none()));
    assert!(
        answer(query, &mut names)
            .unwrap()
            .ends_with(&[203, 0, 113, 1])
    );
    assert_eq!(names, ["api.test"]);
}
