//! One HTTP exchange, bounded in time and size. A thread does the blocking reads, so that a signal,
//! the deadline or a stall can end the wait.

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use ureq::Agent;
use ureq::http::{HeaderMap, Request};

use super::route::Route;
use super::sse;
use crate::base::halt::{Halt, POLL};
use crate::model::fault::{Fault, classify};

const ERROR_BYTES: u64 = 4096;

pub struct Http {
    pub route: Route,
    agent: Agent,
    idle: Duration,
    halt: Halt,
}

type Piece = Result<String, Fault>;

impl Http {
    pub fn new(route: Route, idle: Duration, halt: Halt) -> Http {
        Http {
            agent: route.agent(),
            route,
            idle,
            halt,
        }
    }

    /// Sends a GET if there is no body. `take` gets each event, and breaks off when it has the last one.
    pub fn send(
        &mut self,
        url: &str,
        headers: &[(String, String)],
        body: Option<Vec<u8>>,
        cap: u64,
        take: &mut dyn FnMut(&str) -> Result<ControlFlow<()>, Fault>,
    ) -> Result<(), Fault> {
        let request = self
            .route
            .request(url)
            .method(if body.is_some() { "POST" } else { "GET" });
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(name, value)
        });
        let request = request
            .body(body.unwrap_or_default())
            .map_err(|error| self.route.explain(&error.into()))?;
        let (sender, pieces) = sync_channel(64);
        let (agent, route) = (self.agent.clone(), self.route.clone());
        std::thread::spawn(move || {
            pump(&agent, &route, request, cap, &sender).map_err(|fault| sender.send(Err(fault)))
        });

        // Reading the prompt takes a local server longer than any gap between tokens.
        let (mut since, mut patience, mut last) = (Instant::now(), self.idle * 2, String::new());
        let result = loop {
            if let Err(halted) = self.halt.check() {
                break Err(Fault::Halted(halted));
            }
            if since.elapsed() > patience {
                let seconds = patience.as_secs_f64();
                break Err(Fault::transient(format!(
                    "no event for {seconds} s; raise --idle-timeout for a slow server"
                )));
            }
            let payload = match pieces.recv_timeout(POLL) {
                Ok(Ok(payload)) => payload,
                Ok(Err(fault)) => break Err(fault),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            match take(&payload) {
                Ok(ControlFlow::Continue(())) => {}
                // The connection can be used again only if the body was read to its end.
                Ok(ControlFlow::Break(()))
                    if pieces.recv_timeout(POLL) == Err(RecvTimeoutError::Disconnected) =>
                {
                    return Ok(());
                }
                Ok(ControlFlow::Break(())) => break Ok(()),
                Err(fault) => break Err(fault),
            }
            // A ping, or any event that only repeats the last, is no sign that the model is working.
            if payload != last {
                (since, patience, last) = (Instant::now(), self.idle, payload);
            }
        };
        // Hang up, which also ends the thread's blocked read.
        std::mem::replace(&mut self.agent, self.route.agent()).shutdown();
        result
    }
}

fn pump(
    agent: &Agent,
    route: &Route,
    request: Request<Vec<u8>>,
    cap: u64,
    to: &SyncSender<Piece>,
) -> Result<(), Fault> {
    let response = if request.body().is_empty() {
        agent.run(request.map(|_| ()))
    } else {
        agent.run(request)
    };
    let (head, body) = response
        .map_err(|error| route.explain(&error))?
        .into_parts();
    if !head.status.is_success() {
        let mut text = Vec::new();
        // What arrived before a broken read is still the best explanation there is.
        let _ = body.into_reader().take(ERROR_BYTES).read_to_end(&mut text);
        return Err(
            match classify(
                head.status.as_u16(),
                &String::from_utf8_lossy(&text),
                wait(&head.headers),
            ) {
                Fault::Transient { message, .. }
                    if head
                        .headers
                        .get("x-should-retry")
                        .is_some_and(|v| v == "false") =>
                {
                    Fault::Final(message)
                }
                fault => fault,
            },
        );
    }
    for payload in sse::payloads(body.into_with_config().limit(cap).reader()) {
        let payload = payload.map_err(|error| match ureq::Error::from(error) {
            ureq::Error::BodyExceedsLimit(_) => {
                Fault::Runaway(format!("the reply ran past {} MiB", cap >> 20))
            }
            error => Fault::transient(format!("the reply broke off: {error}")),
        })?;
        if to.send(Ok(payload)).is_err() {
            break;
        }
    }
    Ok(())
}

fn wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        httpdate::parse_http_date(header("retry-after")?)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    seconds("retry-after-ms", 0.001)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(date)
}
