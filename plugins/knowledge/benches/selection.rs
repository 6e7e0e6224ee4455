//! How long selection from 10,000 entries takes, and how much of what would help it finds.
//!
//! `cargo bench -p threadwright-knowledge --bench selection`

#[allow(dead_code, reason = "only selection is measured")]
#[path = "../src/entries/mod.rs"]
mod entries;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use entries::select::{self, Candidates};
use entries::{Kind, Provenance, Scope, terms};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Person, Result};

const SIZE: usize = 10_000;
const BUDGET: usize = 4_000;
const ROUNDS: usize = 5;
const SCOPES: [Scope; 1] = [Scope::Global];

type Labelled = Vec<(&'static str, &'static str)>;

fn labelled(file: &'static str) -> Labelled {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(" | ")).collect()
}

/// Entries of 10 to 40 words, drawn by Zipf's law from 20,000 among which the labelled set's own are scattered.
fn filler(own: &Labelled, count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut words: Vec<_> =
        own.iter().flat_map(|(_, text)| terms::of(text)).collect::<BTreeSet<_>>().into_iter().collect();
    words.extend((words.len()..4_000).map(|n| format!("w{n}")));
    random.shuffle(&mut words);
    words.extend((4_000..20_000).map(|n| format!("w{n}")));
    let mut entry = || {
        let length = random.usize(10..=40);
        let drawn = (0..length).map(|_| words[(words.len() as f64).powf(random.f64()) as usize - 1].as_str());
        drawn.collect::<Vec<_>>().join(" ")
    };
    (0..count).map(|_| entry()).collect()
}

/// A store on disk, whose entries have the ids from 1 in this order.
fn store(path: &std::path::Path, texts: &[String], kind_of: fn(usize) -> Kind) -> Result<Connection> {
    let (mut sql, by) = (Connection::open(path)?, Provenance::new(None, &Person::new("1", "", Vec::new())));
    sql.execute_batch(concat!("PRAGMA journal_mode = WAL;", include_str!("../src/0001_knowledge.sql")))?;
    let tx = sql.transaction()?;
    for (n, text) in texts.iter().enumerate() {
        assert_eq!(entries::add(&tx, &Scope::Global, kind_of(n), text, &by)?, (n as i64 + 1, true));
    }
    tx.commit()?;
    Ok(sql)
}

/// The baseline: ranks by the number of shared terms, with no stemming and no weights. Ties go to the newer entry.
fn by_shared_words(terms_of: &[BTreeSet<String>], task: &str) -> Vec<i64> {
    let wanted: BTreeSet<_> = terms::of(task).into_iter().collect();
    let mut shared: Vec<_> = terms_of.iter().map(|own| own.intersection(&wanted).count()).zip(1..).collect();
    shared.sort_by(|a, b| b.cmp(a));
    shared.into_iter().filter(|(count, _)| *count > 0).map(|(_, id)| id).collect()
}

fn recall(folder: &std::path::Path, own: &Labelled, tasks: &Labelled, size: usize) -> Result<Vec<String>> {
    let mut texts: Vec<_> =
        own.iter().map(|(_, text)| (*text).to_owned()).chain(filler(own, size - own.len())).collect();
    fastrand::Rng::with_seed(2).shuffle(&mut texts);
    let sql = store(&folder.join(format!("recall-{size}")), &texts, |_| Kind::Knowledge)?;
    let ids: HashMap<_, i64> = texts.iter().map(String::as_str).zip(1..).collect();
    let (labels, terms_of): (HashMap<_, _>, Vec<_>) = (
        own.iter().copied().collect(),
        texts.iter().map(|text| terms::of(text).into_iter().collect()).collect(),
    );
    let (mut found, mut total) = ([0; 4], 0);
    for (wanted, task) in tasks {
        let ranked: Vec<_> = select::search(&sql, &SCOPES, task, 5)?.iter().map(|entry| entry.id).collect();
        let candidates = Candidates::find(&sql, &SCOPES, task)?;
        let carried: Vec<_> = candidates.pack(None, BUDGET)[0].entries.iter().map(|entry| entry.id).collect();
        let (baseline, mut room) = (by_shared_words(&terms_of, task), BUDGET);
        let mut fits =
            |id: &i64| room.checked_sub(texts[*id as usize - 1].chars().count()).map(|left| room = left);
        let packed: Vec<_> = baseline.iter().copied().filter(|id| fits(id).is_some()).collect();
        for id in wanted.split(' ').map(|label| ids[labels[label]]) {
            total += 1;
            let lists = [&ranked[..], &baseline[..baseline.len().min(5)], &carried, &packed];
            found.iter_mut().zip(lists).for_each(|(count, list)| *count += usize::from(list.contains(&id)));
        }
    }
    let [five, five_base, budget, budget_base] = found.map(|count| format!("{count}/{total}"));
    println!(
        "{size} entries: in the best 5, {five} (shared words {five_base}); in the budget, {budget} ({budget_base})"
    );
    Ok(texts)
}

/// How long this thread has been on a core, which other work on the machine changes little.
fn cpu_time() -> Duration {
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    Duration::from_nanos(stat.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or_default())
}

fn time(sql: &Connection, what: &str, tasks: &[String]) -> Result<()> {
    let (mut times, before) = (Vec::new(), cpu_time());
    for task in tasks.iter().cycle().take(ROUNDS * tasks.len()) {
        let start = Instant::now();
        std::hint::black_box(Candidates::find(sql, &SCOPES, task)?.pack(None, BUDGET));
        times.push(start.elapsed());
    }
    let cpu = (cpu_time() - before) / times.len() as u32;
    times.sort();
    let at = |share: usize| times[(times.len() - 1) * share / 100];
    println!(
        "{what}: median {:.1?}, 95th percentile {:.1?}, slowest {:.1?}; mean CPU time {cpu:.1?}",
        at(50),
        at(95),
        at(100)
    );
    Ok(())
}

fn main() -> Result<()> {
    let (own, tasks) = (labelled(include_str!("entries.txt")), labelled(include_str!("tasks.txt")));
    let folder = tempfile::tempdir()?;
    println!("Recall, for {} model-labelled tasks:", tasks.len());
    recall(folder.path(), &own, &tasks, own.len())?;
    let texts = recall(folder.path(), &own, &tasks, SIZE)?;

    println!("Selection from {SIZE} entries of three kinds:");
    let sql = store(&folder.path().join("speed"), &texts, |n| Kind::SHARED[n % 3])?;
    time(&sql, "the labelled tasks", &tasks.iter().map(|(_, task)| (*task).to_owned()).collect::<Vec<_>>())?;
    time(
        &sql,
        "tasks of about 250 words",
        &texts.chunks(10).take(20).map(|ten| ten.join(" ")).collect::<Vec<_>>(),
    )
}
