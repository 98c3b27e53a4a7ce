//! A response body as a series of event payloads. A plain JSON body is one event.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use eventsource_client::{Client, ClientBuilder, Error, ReconnectOptions, SSE};
use launchdarkly_sdk_transport::{ByteStream, HttpTransport, Request, Response, ResponseFuture};

/// Hands the client a response that has already begun, so that it only parses and needs no runtime.
#[derive(Clone)]
struct Begun(Arc<Mutex<Option<ByteStream>>>);

impl HttpTransport for Begun {
    fn request(&self, _: Request<Option<Bytes>>) -> ResponseFuture {
        let body = self.0.lock().ok().and_then(|mut body| body.take());
        let body = body.unwrap_or_else(|| Box::pin(futures::stream::empty()));
        Box::pin(std::future::ready(Ok(Response::new(body))))
    }
}

/// Comments are dropped. The iterator ends with the body, or after one error.
pub fn payloads(
    body: impl Read + Send + Sync + 'static,
) -> impl Iterator<Item = io::Result<String>> {
    // Whole lines, so that no character is split; and a blank one last, or an unfinished event would be dropped.
    let lines = BufReader::new(body).split(b'\n').chain([Ok(Vec::new())]);
    // The client would hide the kind of a read error, so that goes round it.
    let (error_sender, errors) = std::sync::mpsc::channel();
    let lines = lines.map_while(move |line| line.map_err(|error| error_sender.send(error)).ok());
    let mut bare_json = BareJson::default();
    let chunks = lines.map(move |line| Ok(bare_json.as_event_line(&line)));
    let events = parse(Box::pin(futures::stream::iter(chunks)));
    let read_error = std::iter::from_fn(move || errors.try_recv().ok().map(Err));
    events.chain(read_error)
}

/// Servers that ignore `stream`, and Gemini in an error, send JSON with no `data:` before it.
#[derive(Default)]
struct BareJson {
    is_open: bool,
}

impl BareJson {
    fn as_event_line(&mut self, line: &[u8]) -> Bytes {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let opens = matches!(line.first(), Some(b'{' | b'['));
        let continues = self.is_open && !line.trim_ascii().is_empty();
        self.is_open = opens || continues;
        let field: &[u8] = if self.is_open { b"data:" } else { b"" };
        Bytes::from([field, line, b"\n"].concat())
    }
}

fn parse(body: ByteStream) -> impl Iterator<Item = io::Result<String>> {
    let client = ClientBuilder::for_url("http://localhost/")
        .expect("a valid URL, to which nothing connects")
        .reconnect(ReconnectOptions::reconnect(false).build())
        .build_with_transport(Begun(Arc::new(Mutex::new(Some(body)))));
    futures::executor::block_on_stream(client.stream()).filter_map(|event| match event {
        Ok(SSE::Event(event)) => Some(Ok(event.data)),
        Ok(_) | Err(Error::Eof | Error::UnexpectedEof) => None,
        Err(_) => Some(Err(io::Error::other(
            "it is neither JSON nor an event stream; check API_URL",
        ))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_give_their_payloads() {
        for (body, expected) in [
            (
                "data: a\r\n\r\n: comment\n\nevent: x\ndata: b\ndata: c\n\n",
                &["a", "b\nc"][..],
            ),
            ("data: last", &["last"]),
            ("{\n\"a\": 1\n}\n", &["{\n\"a\": 1\n}"]),
            ("data: a\n\n{\"error\":\n{}}", &["a", "{\"error\":\n{}}"]),
            ("", &[]),
        ] {
            assert_eq!(
                payloads(body.as_bytes())
                    .collect::<Result<Vec<_>, _>>()
                    .unwrap(),
                expected,
                "{body:?}"
            );
        }
        assert!(payloads(&b"<html>hello</html>\n"[..]).all(|payload| payload.is_err()));
    }
}
