//! One HTTP exchange, bounded in time and size. A thread does the blocking reads, so that a signal,
//! the deadline or a stall can end the wait.

use std::io::Read;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use ureq::http::response::Parts;
use ureq::http::{HeaderMap, Request};
use ureq::{Agent, Body};

use super::route::Route;
use super::sse;
use super::stall::StallWatch;
use crate::base::halt::{Halt, POLL};
use crate::model::fault::{Fault, classify};

const ERROR_BYTES: u64 = 4096;

/// What an event told its reader about the rest of the stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Continue,
    /// The model is at work on something that the server does not stream, so only pings may come for a while.
    WorkingUnseen,
    Done,
}

pub struct Http {
    pub route: Route,
    agent: Agent,
    idle: Duration,
    halt: Halt,
}

/// An event's payload, or what ended the response.
type Piece = Result<String, Fault>;

/// How the connection is left.
#[derive(PartialEq)]
enum Connection {
    /// The body was read to its end.
    Reusable,
    StillOpen,
}

impl Http {
    pub fn new(route: Route, idle: Duration, halt: Halt) -> Http {
        Http {
            agent: route.agent(),
            route,
            idle,
            halt,
        }
    }

    /// Sends a GET if there is no body. `take` gets each event's payload.
    pub fn send(
        &mut self,
        url: &str,
        headers: &[(String, String)],
        body: Option<Vec<u8>>,
        most_bytes: u64,
        take: &mut dyn FnMut(&str) -> Result<Flow, Fault>,
    ) -> Result<(), Fault> {
        let request = self.request(url, headers, body)?;
        let (sender, pieces) = sync_channel(64);
        let agent = self.agent.clone();
        let route = self.route.clone();
        std::thread::spawn(move || {
            if let Err(fault) = pump(&agent, &route, request, most_bytes, &sender) {
                // If nobody listens, the exchange has ended for another reason.
                let _ = sender.send(Err(fault));
            }
        });
        let received = self.receive(&pieces, take);
        if received != Ok(Connection::Reusable) {
            self.hang_up();
        }
        received.map(|_| ())
    }

    fn request(
        &self,
        url: &str,
        headers: &[(String, String)],
        body: Option<Vec<u8>>,
    ) -> Result<Request<Vec<u8>>, Fault> {
        let method = if body.is_some() { "POST" } else { "GET" };
        let mut request = self.route.request(url).method(method);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        request
            .body(body.unwrap_or_default())
            .map_err(|error| self.route.explain(&error.into()))
    }

    fn receive(
        &self,
        pieces: &Receiver<Piece>,
        take: &mut dyn FnMut(&str) -> Result<Flow, Fault>,
    ) -> Result<Connection, Fault> {
        let start = Instant::now();
        let mut watch = StallWatch::new(self.idle);
        loop {
            self.halt.check().map_err(Fault::Halted)?;
            watch.check(start.elapsed())?;
            let payload = match pieces.recv_timeout(POLL) {
                Ok(piece) => piece?,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return Ok(Connection::Reusable),
            };
            let flow = take(&payload)?;
            if flow == Flow::Done {
                return Ok(match pieces.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Disconnected) => Connection::Reusable,
                    _ => Connection::StillOpen,
                });
            }
            watch.saw(payload, flow, start.elapsed());
        }
    }

    /// This also ends the thread's blocked read.
    fn hang_up(&mut self) {
        std::mem::replace(&mut self.agent, self.route.agent()).shutdown();
    }
}

/// Makes the request, and passes the response's events on.
fn pump(
    agent: &Agent,
    route: &Route,
    request: Request<Vec<u8>>,
    most_bytes: u64,
    to: &SyncSender<Piece>,
) -> Result<(), Fault> {
    let response = if request.body().is_empty() {
        agent.run(request.map(|_| ()))
    } else {
        agent.run(request)
    };
    let response = response.map_err(|error| route.explain(&error))?;
    let (head, body) = response.into_parts();
    if !head.status.is_success() {
        return Err(fault_of(&head, body));
    }
    let body = body.into_with_config().limit(most_bytes).reader();
    for payload in sse::payloads(body) {
        let payload = payload.map_err(|error| match ureq::Error::from(error) {
            ureq::Error::BodyExceedsLimit(_) => {
                Fault::Runaway(format!("the reply ran past {} MiB", most_bytes >> 20))
            }
            error => Fault::transient(format!("the reply broke off: {error}")),
        })?;
        if to.send(Ok(payload)).is_err() {
            break;
        }
    }
    Ok(())
}

fn fault_of(head: &Parts, body: Body) -> Fault {
    let mut bytes = Vec::new();
    // What arrived before a broken read is still the best explanation there is.
    let _ = body.into_reader().take(ERROR_BYTES).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let forbids_retry = header(&head.headers, "x-should-retry") == Some("false");
    match classify(head.status.as_u16(), &text, named_wait(&head.headers)) {
        Fault::Busy { message, .. } | Fault::Transient { message, .. } if forbids_retry => {
            Fault::Final(message)
        }
        fault => fault,
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn named_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    if let Some(milliseconds) = number("retry-after-ms") {
        return Duration::try_from_secs_f64(milliseconds / 1000.0).ok();
    }
    if let Some(seconds) = number("retry-after") {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
