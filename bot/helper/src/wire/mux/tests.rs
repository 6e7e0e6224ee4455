//! The host's end against a peer that lies.

use super::*;

fn frame(kind: u8, id: u64, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &id.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat()
}

#[tokio::test]
async fn a_peer_that_breaks_the_rules_ends_the_stream() {
    let greeted = |frames: Vec<u8>| [GREETING.to_vec(), frames].concat();
    let cases = [
        (b"threadwright-sandbox/99\n".to_vec(), "another version"),
        (greeted(frame(DATA, 0, &[0; CHUNK + 1])), "too long"),
        (greeted(frame(DATA, 0, b"x").repeat(WINDOW + 1)), "more than it had credit for"),
        (greeted(frame(CREDIT, 0, b"")), "unexpected frame"),
        (greeted(frame(OPEN, 0, b"")), "unexpected frame"),
        (greeted(frame(OPEN, 1, &[0xff; 9])), "bad request"),
        (greeted(frame(NOTE, 0, &[0xff; 9])), "bad note"),
    ];
    for (bytes, expected) in cases {
        let (near, mut far) = tokio::io::duplex(1 << 20);
        let (mux, _incoming, driver) = Mux::new(near, Side::Host);
        let channel = mux.open(&Request::Resolve { path: "a".into() }).unwrap();
        far.write_all(&bytes).await.unwrap();
        let error = driver.await.to_string();
        assert!(error.contains(expected), "{error} lacks {expected}");
        assert!(mux.is_closed() && channel.sender.is_closed());
    }
}
