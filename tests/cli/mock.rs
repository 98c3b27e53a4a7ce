//! A scripted provider, and the checks that it makes on every request.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use crate::wire::{self, Block, Turn};

pub type Writer = dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync;

#[derive(Clone)]
pub enum Reply {
    Turn(Turn),
    /// The status line's code with any headers, and what writes the body.
    Raw(String, Arc<Writer>),
    /// Decided when the request comes.
    Computed(Arc<dyn Fn(&Seen) -> Reply + Send + Sync>),
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub blocks: Vec<Block>,
}

impl Seen {
    pub fn texts(&self, kind: &str) -> Vec<String> {
        self.blocks
            .iter()
            .filter(|block| block.kind == kind)
            .map(|block| block.text.clone())
            .collect()
    }

    pub fn prompt(&self) -> String {
        self.blocks
            .iter()
            .map(|block| block.text.as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn is(&self, purpose: &str) -> bool {
        self.headers
            .get("x-caveman-purpose")
            .is_some_and(|given| given == purpose)
    }
}

#[derive(Default)]
pub struct State {
    pub script: VecDeque<Reply>,
    /// For rewrites and summaries, and for turns once the script is over.
    pub side: Option<Reply>,
    pub forever: Option<Reply>,
    pub seen: Vec<Seen>,
    pub faults: Vec<String>,
    /// Whether this test expects history to be edited with no side request.
    pub edits: bool,
}

pub struct Mock {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start(tls: Option<Arc<rustls::ServerConfig>>) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = mock.state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                socket.set_nodelay(true).unwrap();
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        rustls::StreamOwned::new(
                            rustls::ServerConnection::new(tls).unwrap(),
                            socket,
                        ),
                        &state,
                    ),
                    None => serve(socket, &state),
                });
            }
        });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

struct Chunked<W>(W);

impl<W: Write> Write for Chunked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())?;
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn serve(stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let head = (&mut stream)
            .lines()
            .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
            .collect::<io::Result<Vec<_>>>()?;
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(());
        };
        let headers: HashMap<_, _> = head
            .iter()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
        ];
        stream.read_exact(&mut body)?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let seen = Seen {
            target: target.into(),
            headers,
            blocks: wire::blocks(&body),
            body,
        };
        let (mut reply, serial) = choose(&mut state.lock().unwrap(), &seen);
        let (status, write) = loop {
            reply = match reply {
                Reply::Raw(status, write) => break (status, write),
                Reply::Computed(compute) => compute(&seen),
                Reply::Turn(turn) => raw("200", wire::respond(target, &seen.body, &turn, serial)),
            };
        };
        let (code, headers) = status.split_at(3);
        stream.get_mut().write_all(
            format!("HTTP/1.1 {code} X{headers}\r\ntransfer-encoding: chunked\r\n\r\n").as_bytes(),
        )?;
        write(&mut Chunked(stream.get_mut()))?;
        let _end = Chunked(stream.get_mut()).write(b"")?;
    }
}

/// Calls and results must pair up, and signed reasoning must follow the prompt that it was signed over.
fn faults_of(seen: &Seen) -> Vec<&'static str> {
    let mut faults = Vec::new();
    let mut unanswered = VecDeque::new();
    for (at, block) in seen.blocks.iter().enumerate() {
        match block.kind.as_str() {
            "call" => {
                unanswered.push_back(&block.id);
                if serde_json::from_str::<Value>(&block.text).is_err() {
                    faults.push("broken arguments");
                }
            }
            "result" if unanswered.pop_front() != Some(&block.id) => {
                faults.push("a result without its call")
            }
            "user" if !unanswered.is_empty() => faults.push("a call without its result"),
            "reasoning"
                if seen.target.contains("/messages")
                    && block.text != wire::signature(&seen.blocks[..at]) =>
            {
                faults.push("stale thinking")
            }
            _ => {}
        }
    }
    if !unanswered.is_empty() {
        faults.push("a call without its result");
    }
    faults
}

/// Only a rewrite or a summary that has just been asked for may change what an earlier turn sent.
fn breaks_the_prefix(earlier: &[Seen], turn: &Seen) -> bool {
    let starts_another_run = turn.blocks.len() <= 2;
    let mut requests = earlier.iter().filter(|request| !request.is("refresh"));
    match requests.next_back() {
        Some(last) if last.is("turn") && !starts_another_run => {
            !turn.prompt().starts_with(&last.prompt())
        }
        _ => false,
    }
}

fn choose(state: &mut State, seen: &Seen) -> (Reply, usize) {
    state
        .faults
        .extend(faults_of(seen).into_iter().map(String::from));
    let is_turn = seen.is("turn") || seen.body.is_null();
    if is_turn && !state.edits && breaks_the_prefix(&state.seen, seen) {
        state
            .faults
            .push("the last prompt is not a prefix of this one".into());
    }
    state.seen.push(seen.clone());
    let reply = if is_turn {
        state.script.pop_front().or(state.forever.clone())
    } else {
        state.side.clone()
    };
    state.faults.extend(
        reply
            .is_none()
            .then(|| format!("no reply is scripted for request {}", state.seen.len())),
    );
    (reply.unwrap_or(error(400, "unscripted")), state.seen.len())
}

pub fn say(text: &str) -> Reply {
    Reply::Turn(Turn {
        text: text.into(),
        ..Turn::default()
    })
}

pub fn call(name: &str, arguments: impl ToString) -> Reply {
    Reply::Turn(Turn {
        calls: vec![(name.into(), arguments.to_string())],
        ..Turn::default()
    })
}

pub fn read(path: &str) -> Reply {
    call("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

pub fn overwrite(path: &str, content: &str) -> Reply {
    call(
        "write_file",
        json!({"path": path, "content": content, "force": true}),
    )
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit_file", json!({"path": path, "old": old, "new": new}))
}

pub fn run(command: &str) -> Reply {
    call("run_command", json!({"command": command}))
}

pub fn final_check(command: &str, answer: &str) -> Reply {
    call("run_command", json!({"command": command, "answer": answer}))
}

/// Begins, and never ends.
pub fn stalled() -> Reply {
    endless(
        chunk("Hm"),
        |_| ": wait\n\n".into(),
        Duration::from_millis(50),
    )
}

pub fn computed(compute: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Reply {
    Reply::Computed(Arc::new(compute))
}

pub fn raw(status: &str, body: impl Into<String>) -> Reply {
    let body = body.into();
    Reply::Raw(
        status.into(),
        Arc::new(move |out| out.write_all(body.as_bytes())),
    )
}

/// Asks for no wait, so that retries cost a test no time.
pub fn error(status: u16, message: &str) -> Reply {
    raw(
        &format!("{status}\r\nretry-after: 0"),
        json!({"error": {"message": message}}).to_string(),
    )
}

/// Sends `first`, then `again` until the client hangs up.
pub fn endless(
    first: String,
    again: impl Fn(usize) -> String + Send + Sync + 'static,
    pause: Duration,
) -> Reply {
    let write = move |out: &mut dyn Write| {
        out.write_all(first.as_bytes())?;
        (0..20_000).try_for_each(|n| {
            out.write_all(again(n).as_bytes())
                .map(|()| std::thread::sleep(pause))
        })
    };
    Reply::Raw("200".into(), Arc::new(write))
}

pub fn chunk(text: &str) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"delta": {"content": text}}]})
    )
}

impl Reply {
    fn with(mut self, change: impl FnOnce(&mut Turn)) -> Reply {
        if let Reply::Turn(turn) = &mut self {
            change(turn);
        }
        self
    }

    /// Both replies' calls, in one reply.
    pub fn and(self, other: Reply) -> Reply {
        let Reply::Turn(other) = other else {
            panic!("only turns can be joined")
        };
        self.with(|turn| turn.calls.extend(other.calls))
    }

    pub fn cut_off(self) -> Reply {
        self.with(|turn| turn.cut_off = true)
    }

    pub fn billed(self, usage: [u64; 4]) -> Reply {
        self.with(|turn| turn.usage = Some(usage))
    }
}
