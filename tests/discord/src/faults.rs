//! Things going wrong on purpose: on demand, or at random from a seed.

use std::time::Duration;

use crate::Discord;
use crate::gateway::Frame;

/// A kind of REST call, for aiming faults and for counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// Every call.
    Any,
    /// Posting to a channel.
    Post,
    /// Editing a channel message.
    Edit,
    /// Reading a channel's history.
    History,
    /// Creating a thread or a forum post.
    OpenThread,
    /// An interaction's first answer.
    Answer,
    /// A later use of an interaction's token.
    FollowUp,
    /// Overwriting a scope's commands.
    WriteCommands,
    /// Asking where the gateway is.
    FindGateway,
    /// Downloading an attachment.
    Download,
    /// Showing that the bot is writing.
    Typing,
    /// Anything else.
    Other,
}

/// What happens to a call in place of a normal answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A 503, and nothing happens.
    ErrorBefore,
    /// The call takes effect, then gets a 502.
    ErrorAfter,
    /// The connection is cut, and nothing happens.
    DropBefore,
    /// The call takes effect, then the connection is cut.
    DropAfter,
    /// No answer for this long, then the connection is cut; nothing happens.
    HangBefore(Duration),
    /// The call takes effect, and its answer takes this long.
    HangAfter(Duration),
    /// A 429 with headers that ask for this wait.
    RateLimit(Duration),
    /// The same, for the global limit.
    GlobalRateLimit(Duration),
    /// A 429 with a JSON body and no headers.
    RateLimitWithoutHeaders,
    /// A 429 with an HTML page and no headers, as for a banned address.
    RateLimitPage,
    /// The call takes effect, and its answer has a rate-limit header that is not a number.
    MalformedHeader,
    /// A refusal with this HTTP status and JSON error code.
    Refuse(u16, u32),
}

#[derive(Default)]
pub(crate) struct Faults {
    planned: Vec<(Call, usize, Fault)>,
    chaos: Option<(fastrand::Rng, f64)>,
    pub outage: bool,
}

impl Faults {
    pub fn pick(&mut self, call: Call) -> Option<Fault> {
        if self.outage {
            return Some(Fault::ErrorBefore);
        }
        let due = |it: &&mut (Call, usize, Fault)| it.1 > 0 && (it.0 == call || it.0 == Call::Any);
        if let Some((_, times, fault)) = self.planned.iter_mut().find(due) {
            *times -= 1;
            return Some(*fault);
        }
        let brief = Duration::from_millis(200);
        self.roll(&[
            Fault::ErrorBefore,
            Fault::ErrorAfter,
            Fault::DropBefore,
            Fault::DropAfter,
            Fault::HangBefore(brief),
            Fault::HangAfter(brief),
            Fault::RateLimit(brief),
            Fault::GlobalRateLimit(brief),
        ])
    }

    /// One of `choices` at the chaos rate.
    pub fn roll<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        let (random, rate) = self.chaos.as_mut()?;
        (random.f64() < *rate).then(|| choices[random.usize(..choices.len())])
    }
}

impl Discord {
    /// Makes the next `times` calls of a kind fail. Plans for one kind run in the order given.
    pub fn fail(&self, call: Call, times: usize, fault: Fault) {
        self.shared.write(|world| world.faults.planned.push((call, times, fault)));
    }

    /// Waits until every planned fault has struck.
    pub async fn wait_for_faults(&self) {
        let spent = |world: &crate::world::World| world.faults.planned.iter().all(|it| it.1 == 0);
        self.wait("the planned faults to strike", None, |world| spent(world).then_some(())).await;
    }

    /// Fails this share of calls, and of events repeats, reorders or cuts off as many, until [`Self::calm`].
    /// It leaves out the 429s that rightly make a bot pause for minutes.
    pub fn chaos(&self, seed: u64, rate: f64) {
        self.shared.write(|world| world.faults.chaos = Some((fastrand::Rng::with_seed(seed), rate)));
    }

    /// Starts an outage: every call gets a 503, and the gateway drops and refuses, until [`Self::calm`].
    pub fn outage(&self) {
        self.shared.write(|world| world.faults.outage = true);
        self.gateway_down();
    }

    /// Ends outages, chaos and planned faults, and delivers any events held back.
    pub fn calm(&self) {
        self.shared.write(|world| {
            world.faults = Faults::default();
            world.gateway.refusing = false;
            world.gateway.repeating = false;
            world.release_events();
        });
    }

    /// Cuts the gateway's socket. The session can be resumed, and missed events are replayed.
    pub fn drop_gateway(&self) {
        self.shared.write(|world| world.disconnect(Frame::Cut));
    }

    /// Asks for a resume with op 7.
    pub fn ask_to_reconnect(&self) {
        self.shared.write(|world| world.disconnect(Frame::Reconnect));
    }

    /// Leaves the gateway's socket open and says no more on it, as a dead network does.
    pub fn silence_gateway(&self) {
        self.shared.write(|world| world.disconnect(Frame::Silence));
    }

    /// Ends the session with op 9. What happens before the next Identify is never replayed.
    pub fn invalidate_session(&self) {
        self.shared.write(|world| {
            world.disconnect(Frame::Invalidate);
            world.gateway.session = None;
        });
    }

    /// Ends the session and refuses gateway connections until [`Self::calm`]. REST still works.
    pub fn gateway_down(&self) {
        self.shared.write(|world| {
            world.gateway.refusing = true;
            world.disconnect(Frame::Cut);
            world.gateway.session = None;
        });
    }

    /// Closes the gateway with a close code; 1005 is a close that gives none.
    pub fn close_gateway(&self, code: u16) {
        self.shared.write(|world| {
            world.disconnect(Frame::Close(code));
            if matches!(code, 4004 | 4007 | 4009..=4014) {
                world.gateway.session = None;
            }
        });
    }

    /// Sends every event twice, until [`Self::calm`].
    pub fn repeat_events(&self) {
        self.shared.write(|world| world.gateway.repeating = true);
    }

    /// Holds events back. [`Self::calm`] delivers them, newest first.
    pub fn reorder_events(&self) {
        self.shared.write(|world| world.gateway.holding = true);
    }

    /// Sends an event as given, however malformed.
    pub fn send_event(&self, name: &str, data: serde_json::Value) {
        self.shared.write(|world| world.emit(name, data));
    }
}
