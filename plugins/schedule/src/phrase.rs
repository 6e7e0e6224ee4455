//! Reads when to run, as people type it on a phone.

use chrono::{
    DateTime, Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, Timelike, Weekday,
};

use crate::rule::{Rule, Time, cron};
use crate::zone::Zone;

pub(crate) const EXAMPLES: [&str; 7] = [
    "in 2h",
    "tomorrow 9am",
    "dec 31 18:00",
    "every 30m",
    "every day 9:00",
    "every monday 9am",
    "0 9 * * 1-5",
];
const FURTHEST: TimeDelta = TimeDelta::days(3_660);
/// For a day that is named with no time.
const USUAL_HOUR: u32 = 9;

/// A rule that has a slot after `now`. The error says what to type instead.
pub(crate) fn read(phrase: &str, zone: Zone, now: Time) -> Result<Rule, String> {
    let phrase = phrase.trim().to_lowercase();
    let words: Vec<&str> = phrase.split_whitespace().collect();
    let is_field = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || "*,-/?".contains(c));
    let is_cron = phrase.starts_with('@') || (words.len() >= 4 && words[..2].iter().all(is_field));
    let rule = if is_cron {
        let pattern = words.join(" ");
        cron(&pattern).map_err(|error| {
            format!(
                "That is not a cron pattern ({error}). It has five fields: minute, hour, day, month and weekday."
            )
        })?;
        Rule::Cron(pattern)
    } else {
        in_words(&phrase, zone, now)
            .ok_or_else(|| format!("`when` cannot be read. Write it like `{}`.", EXAMPLES.join("`, `")))?
    };
    match (&rule, rule.after(now, zone)) {
        (_, Some(first)) if first - now <= FURTHEST => Ok(rule),
        (_, Some(_)) => Err("That is over ten years away. Check the date.".to_owned()),
        (Rule::Once(_), None) => Err(format!("That time has passed: it is {} now.", zone.show(now, "%F %R"))),
        (_, None) => Err("That pattern matches no date. Check its day and month.".to_owned()),
    }
}

fn in_words(phrase: &str, zone: Zone, now: Time) -> Option<Rule> {
    if let Ok(at) = DateTime::parse_from_rfc3339(&phrase.to_uppercase()) {
        return Some(Rule::Once(at.to_utc()));
    }
    let phrase = phrase.replace(',', " ").replace(" am", "am").replace(" pm", "pm");
    let mut words: Vec<&str> = phrase.split_whitespace().collect();
    words.retain(|word| !["at", "on", "and", "the"].contains(word));
    match words[..] {
        ["in", ref span @ ..] => Some(Rule::Once(now.checked_add_signed(span_of(span)?)?)),
        ["every" | "each", ref rest @ ..] => by_calendar(rest).or_else(|| {
            let seconds = span_of(rest).or_else(|| span_of(&[&["1"], rest].concat()))?.num_seconds();
            Some(Rule::Every { seconds, from: now.trunc_subsecs(0) })
        }),
        [first, ..] if first.ends_with("ly") || first.ends_with("days") || first == "weekends" => {
            by_calendar(&words)
        }
        _ => once(&words, zone, now).map(Rule::Once),
    }
}

fn span_of(words: &[&str]) -> Option<TimeDelta> {
    let words: Vec<&str> =
        words.iter().map(|word| if ["a", "an"].contains(word) { "1" } else { word }).collect();
    let span = TimeDelta::from_std(humantime::parse_duration(&words.join(" ")).ok()?).ok()?;
    (span >= TimeDelta::seconds(1)).then_some(span)
}

fn by_calendar(words: &[&str]) -> Option<Rule> {
    if matches!(words, ["hour" | "hourly"]) {
        return Some(Rule::Cron("0 * * * *".to_owned()));
    }
    let (days, time) = split_time(words)?;
    let days = match days {
        ["day" | "daily"] => "* * *".to_owned(),
        ["weekday" | "weekdays"] => "* * 1-5".to_owned(),
        ["weekend" | "weekends"] => "* * 6,0".to_owned(),
        ["week" | "weekly"] => "* * 1".to_owned(),
        ["month" | "monthly"] => "1 * *".to_owned(),
        [] => return None,
        ["week" | "weekly", names @ ..] | names => {
            let numbers = names.iter().map(|name| Some(weekday(name)?.num_days_from_sunday().to_string()));
            format!("* * {}", numbers.collect::<Option<Vec<_>>>()?.join(","))
        }
    };
    Some(Rule::Cron(format!("{} {} {days}", time.minute(), time.hour())))
}

fn weekday(name: &str) -> Option<Weekday> {
    let names = ["mondays", "tuesdays", "wednesdays", "thursdays", "fridays", "saturdays", "sundays"];
    names.iter().find(|full| full.starts_with(name))?;
    name.get(..3)?.parse().ok()
}

/// The words before the time of day, and that time. A bare number is an hour unless it follows a month.
fn split_time<'a>(words: &'a [&'a str]) -> Option<(&'a [&'a str], NaiveTime)> {
    let is_date =
        matches!(words, [month, day] if month.parse::<chrono::Month>().is_ok() && !day.contains(':'));
    let timed = words.split_last().and_then(|(last, days)| Some((days, time_of_day(last)?)));
    timed.filter(|_| !is_date).or(Some((words, NaiveTime::from_hms_opt(USUAL_HOUR, 0, 0)?)))
}

fn time_of_day(word: &str) -> Option<NaiveTime> {
    let word = match word {
        "noon" => "12",
        "midnight" => "0",
        word => word,
    };
    let half =
        [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, add)| Some((word.strip_suffix(mark)?, add)));
    let digits = half.map_or(word, |(digits, _)| digits);
    let (hour, minute) = digits.split_once(':').unwrap_or((digits, "00"));
    let hour = match (hour.parse::<u32>().ok()?, half) {
        (hour @ 1..=12, Some((_, add))) => hour % 12 + add,
        (_, Some(_)) => return None,
        (hour, None) => hour,
    };
    NaiveTime::from_hms_opt(hour, minute.parse().ok().filter(|_| minute.len() == 2)?, 0)
}

/// The next moment that fits the words. With a year, or `today`, it may have passed.
fn once(words: &[&str], zone: Zone, now: Time) -> Option<Time> {
    if let [stamp] = words
        && let Ok(local) = NaiveDateTime::parse_from_str(stamp, "%Y-%m-%dt%H:%M")
    {
        return resolve(local, zone);
    }
    let (day, time) = split_time(words).filter(|_| !words.is_empty())?;
    let today = zone.local(now).date();
    let at = |date: NaiveDate| resolve(date.and_time(time), zone);
    let next = |fits: &dyn Fn(&NaiveDate) -> bool| {
        // Far enough for any 29 February.
        today.iter_days().take(8 * 366).filter(fits).filter_map(at).find(|moment| *moment > now)
    };
    let date = |text: &str| {
        ["%Y-%m-%d", "%B %d %Y", "%d %B %Y"]
            .iter()
            .find_map(|format| NaiveDate::parse_from_str(text, format).ok())
    };
    match day {
        [] => next(&|_| true),
        ["today"] => at(today),
        ["tomorrow"] => at(today.checked_add_days(Days::new(1))?),
        [name] if weekday(name).is_some() => next(&|date| Some(date.weekday()) == weekday(name)),
        ["next", name] => next(&|date| *date > today && Some(date.weekday()) == weekday(name)),
        [_, _] => {
            let named = date(&format!("{} 2000", day.join(" ")))?;
            next(&|date| (date.month(), date.day()) == (named.month(), named.day()))
        }
        _ => at(date(&day.join(" "))?),
    }
}

/// A time that the clocks repeat means the first, and one that they skip means the end of the gap.
fn resolve(local: NaiveDateTime, zone: Zone) -> Option<Time> {
    let later = |minutes| zone.first_moment(local.checked_add_signed(TimeDelta::minutes(minutes))?);
    (0..=24 * 60).find_map(later)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin() -> Zone {
        Zone::named("Berlin").unwrap()
    }

    /// A Friday, and 13:00 in Berlin.
    fn now() -> Time {
        "2027-01-15T12:00:00Z".parse().unwrap()
    }

    #[test]
    fn phrases_give_these_slots_in_local_time() {
        let cases = [
            ("in 2h", "27-01-15 15:00"),
            ("In 1 hour and 30 minutes", "27-01-15 14:30"),
            ("in an hour", "27-01-15 14:00"),
            ("in 5M", "27-01-15 13:05"),
            ("14:30", "27-01-15 14:30"),
            ("at 9", "27-01-16 09:00"),
            ("12am", "27-01-16 00:00"),
            ("today at 1:05 PM", "27-01-15 13:05"),
            ("tomorrow", "27-01-16 09:00"),
            ("Tomorrow noon", "27-01-16 12:00"),
            ("friday 9am", "27-01-22 09:00"),
            ("fri 18:00", "27-01-15 18:00"),
            ("next friday 18:00", "27-01-22 18:00"),
            ("jan 2", "28-01-02 09:00"),
            ("29 February 7pm", "28-02-29 19:00"),
            ("Dec 31, 2027 18:00", "27-12-31 18:00"),
            ("2027-02-01", "27-02-01 09:00"),
            ("2027-02-01T10:15", "27-02-01 10:15"),
            ("2027-02-01T10:15:00Z", "27-02-01 11:15"),
            ("2027-03-28 02:30", "27-03-28 03:00"),
            ("every 90m", "27-01-15 14:30, 27-01-15 16:00"),
            ("every minute", "27-01-15 13:01, 27-01-15 13:02"),
            ("every 2 weeks", "27-01-29 13:00, 27-02-12 13:00"),
            ("hourly", "27-01-15 14:00, 27-01-15 15:00"),
            ("every day at 17", "27-01-15 17:00, 27-01-16 17:00"),
            ("weekdays 8:30", "27-01-18 08:30, 27-01-19 08:30"),
            ("every tues, sun and thurs 6pm", "27-01-17 18:00, 27-01-19 18:00"),
            ("mondays", "27-01-18 09:00, 27-01-25 09:00"),
            ("weekly on wed at 7am", "27-01-20 07:00, 27-01-27 07:00"),
            ("monthly", "27-02-01 09:00, 27-03-01 09:00"),
            ("*/20 9  * * MON", "27-01-18 09:00, 27-01-18 09:20"),
            ("@daily", "27-01-16 00:00, 27-01-17 00:00"),
        ];
        for (phrase, expected) in cases {
            let rule = read(phrase, berlin(), now()).unwrap_or_else(|problem| panic!("{phrase}: {problem}"));
            let slots = rule.slots(now(), berlin()).take(2);
            let slots: Vec<_> =
                slots.map(|slot| berlin().local(slot).format("%y-%m-%d %R").to_string()).collect();
            assert_eq!(slots.join(", "), expected, "{phrase}");
        }
    }

    #[test]
    fn what_is_unclear_or_impossible_is_refused() {
        let unreadable = [
            "",
            "soon",
            "in",
            "in 0s",
            "every",
            "every 9",
            "25:00",
            "13pm",
            "9:5",
            "feb 30",
            "1/2/2027",
            "every other day",
            "next week",
        ];
        let others = [
            ("today 9am", "has passed: it is 2027-01-15 13:00 CET"),
            ("2026-01-01", "has passed"),
            ("in 100 years", "ten years"),
            ("0 0 30 2 *", "matches no date"),
            ("61 * * * *", "not a cron pattern"),
            ("* * * * * *", "five fields"),
        ];
        for (phrase, words) in unreadable.map(|phrase| (phrase, "cannot be read")).into_iter().chain(others) {
            let outcome = read(phrase, berlin(), now());
            assert!(outcome.as_ref().is_err_and(|problem| problem.contains(words)), "{phrase}: {outcome:?}");
        }
    }

    #[test]
    fn any_words_give_a_refusal_or_a_rule_whose_slots_lie_ahead_in_order() {
        let words: Vec<_> = "in every next day weekly mon feb 29 0 * */7 1-5 L 12am 23:59 é 9999999999y \
            300000y 2h @ , +262142-12-31"
            .split(' ')
            .collect();
        let mut random = fastrand::Rng::with_seed(7);
        let mut taken = 0;
        for _ in 0..5_000 {
            let phrase: Vec<_> =
                (0..random.usize(1..6)).map(|_| words[random.usize(..words.len())]).collect();
            let Ok(rule) = read(&phrase.join(" "), berlin(), now()) else { continue };
            let slots: Vec<_> = [now()].into_iter().chain(rule.slots(now(), berlin()).take(3)).collect();
            assert!(slots.len() > 1 && slots.is_sorted_by(|a, b| a < b), "{phrase:?}");
            taken += 1;
        }
        assert!(taken > 100, "only {taken} phrases were read");
    }

    #[test]
    fn zones_go_by_name_or_city() {
        let names = ["utc", "europe/berlin", "New York", "GMT+2", "Mars"];
        let found = names.map(|name| Zone::named(name).ok().map(|zone| zone.name()));
        assert_eq!(found, [Some("UTC"), Some("Europe/Berlin"), Some("America/New_York"), None, None]);
    }
}
