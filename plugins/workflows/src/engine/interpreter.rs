//! The process that holds a script. It has no environment, and can open no file or socket.

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use rquickjs::context::intrinsic;
use rquickjs::module::Declared;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Module, Object, Runtime};
use rustix::process::{DumpableBehavior, Resource, Rlimit, set_dumpable_behavior, setrlimit};

use super::memory::Rationed;
use super::{ARGUMENT, LARGEST_VALUE, Request, Said, Setup};
use crate::view::words::cut;

const FILE: &str = "workflow.js";
const STACK: usize = 2 << 20;
const MOST_LOG_LINES: usize = 1_000;
const LONGEST_LOG_LINE: usize = 300;
const LONGEST_ERROR: usize = 600;

/// All but what tells the time or shows the garbage collector.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

static AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Becomes a script's interpreter, and never returns, if this process was started as one.
///
/// Call it early in `main`, before any thread or runtime starts.
pub fn run_interpreter_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|first| first != ARGUMENT) {
        return AVAILABLE.store(true, Ordering::Relaxed);
    }
    match serve() {
        Ok(()) => std::process::exit(0),
        Err(error) => end(&Said::Threw(format!("The interpreter failed: {error}"))),
    }
}

pub(super) fn is_available() -> bool {
    AVAILABLE.load(Ordering::Relaxed)
}

fn say(said: &Said) {
    let line = serde_json::to_string(said).unwrap_or_default();
    if writeln!(std::io::stdout(), "{line}").is_err() {
        std::process::exit(1);
    }
}

pub(super) fn end(said: &Said) -> ! {
    say(said);
    std::process::exit(0)
}

/// `None` once the host is gone.
fn hear() -> Option<String> {
    std::io::stdin().lines().next()?.ok()
}

fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let setup: Setup = serde_json::from_str(&hear().unwrap_or_default())?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    setrlimit(Resource::Cpu, Rlimit { current: Some(setup.seconds), maximum: Some(setup.seconds + 1) })?;
    for resource in [Resource::Core, Resource::Nofile, Resource::Nproc] {
        setrlimit(resource, Rlimit { current: Some(0), maximum: Some(0) })?;
    }
    let runtime = Runtime::new_with_alloc(Rationed { left: setup.memory.try_into()? })?;
    runtime.set_max_stack_size(STACK);
    Context::custom::<Intrinsics>(&runtime)?.with(|ctx| {
        if let Err(error) = converse(&ctx, setup).catch(&ctx) {
            end(&threw(&error));
        }
    });
    Ok(())
}

fn converse(ctx: &Ctx<'_>, setup: Setup) -> rquickjs::Result<()> {
    let script = compile(ctx, &setup.source);
    let Some(args) = setup.args else { end(&Said::Done(().into())) };
    let (prelude, _) =
        Module::declare(ctx.clone(), "prelude.js", include_str!("../../scripts/prelude.js"))?.eval()?;
    let natives = natives(ctx, args["repo"].as_str().map(str::to_owned))?;
    let hooks: Object =
        prelude.get::<_, Function>("default")?.call((natives, ctx.json_parse(args.to_string())?))?;
    let (script, evaluated) = script.eval()?;
    hooks.get::<_, Function>("follow")?.call::<_, ()>((evaluated, script.namespace()?))?;
    loop {
        if ctx.drain_jobs().is_err() {
            end(&Said::Threw("An error was thrown outside any promise.".to_owned()));
        }
        say(&Said::Idle);
        let Some(outcome) = hear() else { std::process::exit(0) };
        hooks.get::<_, Function>("settle")?.call::<_, ()>((ctx.json_parse(outcome)?,))?;
    }
}

/// A script that uses `return` at its top level is taken as the body of a function, on the same lines.
fn compile<'js>(ctx: &Ctx<'js>, source: &str) -> Module<'js, Declared> {
    let declare = |source: &str| Module::declare(ctx.clone(), FILE, source).catch(ctx);
    let declared = match declare(source) {
        Err(error) if error.to_string().contains("return not in a function") => {
            declare(&format!("export default async () => {{{source}\n}};"))
        }
        declared => declared,
    };
    let lines = source.lines().count();
    declared.unwrap_or_else(|error| match threw(&error) {
        Said::Threw(problem) if problem.starts_with(&format!("Line {}:", lines + 1)) => {
            end(&Said::Threw(format!("Line {lines}: it ends with a bracket or a statement left open")))
        }
        said => end(&said),
    })
}

fn natives<'js>(ctx: &Ctx<'js>, default_repo: Option<String>) -> rquickjs::Result<Object<'js>> {
    let ask = move |json: String| {
        Request::read(&json, default_repo.as_deref()).map(|request| say(&Said::Request(request.into()))).err()
    };
    let lines = Cell::new(0_usize);
    let log = move |line: String| match lines.replace(lines.get().saturating_add(1)) {
        ..MOST_LOG_LINES => say(&Said::Log(cut(&line, LONGEST_LOG_LINE))),
        MOST_LOG_LINES => say(&Said::Log(format!("(Only the first {MOST_LOG_LINES} lines are kept.)"))),
        _ => {}
    };
    let natives = Object::new(ctx.clone())?;
    natives.set("ask", Function::new(ctx.clone(), ask)?)?;
    natives.set("log", Function::new(ctx.clone(), log)?)?;
    natives.set("done", Function::new(ctx.clone(), done)?)?;
    natives.set("failed", Function::new(ctx.clone(), failed)?)?;
    Ok(natives)
}

fn done(json: String) {
    if json.len() > LARGEST_VALUE {
        end(&Said::Threw(format!("Its result has {} bytes, and the most is {LARGEST_VALUE}.", json.len())));
    }
    // Through a list, so that a value that is almost too deep to read is refused here rather than in the host.
    match serde_json::from_str::<[[[serde_json::Value; 1]; 1]; 1]>(&format!("[[[{json}]]]")) {
        Ok([[[value]]]) => end(&Said::Done(value)),
        Err(_) => end(&Said::Threw("Its result is nested too deeply.".to_owned())),
    }
}

fn failed(message: String, stack: String) {
    end(&Said::Threw(located(&message, &stack)));
}

fn threw(error: &CaughtError<'_>) -> Said {
    Said::Threw(match error {
        CaughtError::Exception(error) => {
            let message = error.message().unwrap_or_default();
            let hint =
                if message.contains("could not load module") { ". A script cannot import." } else { "" };
            located(&format!("{message}{hint}"), &error.stack().unwrap_or_default())
        }
        error => located(&error.to_string(), ""),
    })
}

/// The message, after the innermost line of the script that the stack names.
fn located(message: &str, stack: &str) -> String {
    let after_file = stack.split(&format!("{FILE}:")).nth(1);
    let line =
        after_file.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
    let message = cut(message, LONGEST_ERROR);
    line.map(|line| format!("Line {line}: {message}")).unwrap_or(message)
}
