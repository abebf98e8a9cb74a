//! Timestamps and durations.

use std::fmt;

use super::Library;
use super::strings::quote;
use crate::failure::Outcome;
use crate::operators::{no_overload, overflow};
use crate::{Failure, Value};
use Value::{Duration, Int, String as Text};

pub const LIBRARY: Library = Library {
    signatures: "timestamp/1 duration/1 int/1 .getFullYear/1 .getFullYear/2 .getMonth/1 .getMonth/2 .getDayOfYear/1 \
        .getDayOfYear/2 .getDayOfMonth/1 .getDayOfMonth/2 .getDate/1 .getDate/2 .getDayOfWeek/1 .getDayOfWeek/2 \
        .getHours/1 .getHours/2 .getMinutes/1 .getMinutes/2 .getSeconds/1 .getSeconds/2 .getMilliseconds/1 \
        .getMilliseconds/2",
    call,
};

const SECOND: i64 = 1_000_000_000;
const DAY_IN_SECONDS: i64 = 86_400;
/// The years 1 to 9999, in seconds from 1970.
const VALID_SECONDS: std::ops::RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;

/// An instant, and the offset from UTC that it was written with.
#[derive(Clone, Copy)]
pub struct Timestamp {
    seconds: i64,
    nanoseconds: u32,
    offset: i32,
}

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let unconvertible =
        |to: &str| Failure::Error(format!("type conversion error from 'string' to 'google.protobuf.{to}'"));
    Some(match (name, arguments) {
        ("timestamp", [same @ Value::Timestamp(_)]) | ("duration", [same @ Duration(_)]) => Ok(same.clone()),
        ("timestamp", [Text(text)]) => match Timestamp::parse(text) {
            Some(parsed) => Timestamp::at(parsed.instant(), parsed.offset),
            None => Err(unconvertible("Timestamp")),
        },
        ("timestamp", [Int(seconds)]) => Timestamp::at(i128::from(*seconds) * i128::from(SECOND), 0),
        ("duration", [Text(text)]) => Value::from_duration(text).ok_or_else(|| unconvertible("Duration")),
        ("int", [Value::Timestamp(timestamp)]) => Ok(Int(timestamp.seconds)),
        ("int", [Duration(span)]) => Ok(Int(*span)),
        (".getHours", [Duration(span)]) => Ok(Int(span / (3600 * SECOND))),
        (".getMinutes", [Duration(span)]) => Ok(Int(span / (60 * SECOND))),
        (".getSeconds", [Duration(span)]) => Ok(Int(span / SECOND)),
        (".getMilliseconds", [Duration(span)]) => Ok(Int(span / 1_000_000)),
        (_, [Value::Timestamp(timestamp)]) => Ok(Int(timestamp.part(name, 0)?)),
        (_, [Value::Timestamp(timestamp), Text(zone)]) => match zone_offset(zone) {
            Some(offset) => Ok(Int(timestamp.part(name, offset)?)),
            None => Err(Failure::Unknown(format!("there is no table of time zones, such as {}", quote(zone)))),
        },
        _ => return None,
    })
}

pub fn arithmetic(operator: &str, left: &Value, right: &Value) -> Outcome {
    let span = |nanoseconds: i128| nanoseconds.try_into().map(Duration).map_err(|_| overflow());
    match (operator, left, right) {
        ("_+_", Duration(left), Duration(right)) => span(i128::from(*left) + i128::from(*right)),
        ("_-_", Duration(left), Duration(right)) => span(i128::from(*left) - i128::from(*right)),
        ("_+_", Value::Timestamp(start), Duration(span)) | ("_+_", Duration(span), Value::Timestamp(start)) => {
            Timestamp::at(start.instant() + i128::from(*span), start.offset)
        }
        ("_-_", Value::Timestamp(end), Duration(span)) => Timestamp::at(end.instant() - i128::from(*span), end.offset),
        ("_-_", Value::Timestamp(end), Value::Timestamp(start)) => span(end.instant() - start.instant()),
        _ => Err(no_overload()),
    }
}

pub fn duration_text(nanoseconds: i64) -> String {
    format!("{}s", (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / 1e9)
}

impl Value {
    /// The duration that text such as `1h30m` stands for, as Go reads it.
    pub fn from_duration(text: &str) -> Option<Self> {
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Some(Duration(0));
        }
        let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
        let mut total: Option<i128> = None;
        while !rest.is_empty() {
            let (number, after) = rest.split_at(rest.find(|letter| !is_numeric(letter))?);
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            let unit = match unit {
                "ns" => 1,
                "us" | "µs" | "μs" => 1000,
                "ms" => 1_000_000,
                "s" => SECOND,
                "m" => 60 * SECOND,
                "h" => 3600 * SECOND,
                _ => return None,
            };
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let fraction = &fraction[..fraction.len().min(18)];
            let scaled = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(unit.into())?;
            total = total.unwrap_or(0).checked_add(scaled / 10_i128.pow(fraction.len() as u32));
            rest = after;
        }
        if text.starts_with('-') { -total? } else { total? }.try_into().ok().map(Duration)
    }

    /// The instant that RFC 3339 text stands for.
    pub fn from_timestamp(text: &str) -> Option<Self> {
        Timestamp::parse(text).map(Self::Timestamp)
    }
}

impl Timestamp {
    fn at(instant: i128, offset: i32) -> Outcome {
        let (seconds, nanoseconds) = (instant.div_euclid(SECOND.into()), instant.rem_euclid(SECOND.into()));
        if !VALID_SECONDS.contains(&seconds) {
            return Err(Failure::error("timestamp overflow"));
        }
        Ok(Value::Timestamp(Self { seconds: seconds as i64, nanoseconds: nanoseconds as u32, offset }))
    }

    fn parse(text: &str) -> Option<Self> {
        let (date, time) = text.split_once('T')?;
        let [year, month, day] = numbers(date, '-', [4, 2, 2])?;
        let (clock, zone) = time.split_at(time.find(['Z', '+', '-'])?);
        let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
        let [hour, minute, second] = numbers(clock, ':', [2, 2, 2]).or_else(|| numbers(clock, ':', [1, 2, 2]))?;
        let offset = match zone {
            "Z" => 0,
            _ => numbers(&zone[1..], ':', [2, 2])
                .filter(|[hours, minutes]| *hours <= 24 && *minutes <= 60)
                .and(zone_offset(zone))?,
        };
        let days = days_from_date(year, month, day);
        let is_fraction = !fraction.is_empty() && fraction.bytes().all(|digit| digit.is_ascii_digit());
        if date_from_days(days) != (year, month, day) || hour > 23 || minute > 59 || second > 59 || !is_fraction {
            return None;
        }
        let seconds = days * DAY_IN_SECONDS + hour * 3600 + minute * 60 + second - i64::from(offset);
        Some(Self { seconds, nanoseconds: format!("{fraction:0<9.9}").parse().ok()?, offset })
    }

    /// In nanoseconds from 1970.
    pub(crate) fn instant(&self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.nanoseconds)
    }

    /// The day, counted from 1970, and the second of that day.
    fn local(&self, offset: i32) -> (i64, i64) {
        let seconds = self.seconds + i64::from(offset);
        (seconds.div_euclid(DAY_IN_SECONDS), seconds.rem_euclid(DAY_IN_SECONDS))
    }

    fn part(&self, getter: &str, offset: i32) -> Option<i64> {
        let (days, second) = self.local(offset);
        let (year, month, day) = date_from_days(days);
        Some(match getter {
            ".getFullYear" => year,
            ".getMonth" => month - 1,
            ".getDayOfYear" => days - days_from_date(year, 1, 1),
            ".getDayOfMonth" => day - 1,
            ".getDate" => day,
            // 1970 began on a Thursday.
            ".getDayOfWeek" => (days + 4).rem_euclid(7),
            ".getHours" => second / 3600,
            ".getMinutes" => second / 60 % 60,
            ".getSeconds" => second % 60,
            ".getMilliseconds" => i64::from(self.nanoseconds / 1_000_000),
            _ => return None,
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, second) = self.local(self.offset);
        let (year, month, day) = date_from_days(days);
        write!(f, "{year:04}-{month:02}-{day:02}T{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60)?;
        f.write_str(format!(".{:09}", self.nanoseconds).trim_end_matches('0').trim_end_matches('.'))?;
        match self.offset.abs() / 60 {
            0 => f.write_str("Z"),
            minutes => write!(f, "{}{:02}:{:02}", if self.offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60),
        }
    }
}

/// Numbers of exactly these widths, with a separator between them.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i64; N]> {
    let parts = text.split(separator).enumerate().map(|(index, part)| {
        let fits = widths.get(index) == Some(&part.len()) && part.bytes().all(|digit| digit.is_ascii_digit());
        if fits { part.parse().ok() } else { None }
    });
    parts.collect::<Option<Vec<i64>>>()?.try_into().ok()
}

/// In seconds, for UTC and for an offset such as `-02:30`.
fn zone_offset(zone: &str) -> Option<i32> {
    if matches!(zone, "" | "UTC" | "Etc/UTC" | "GMT") {
        return Some(0);
    }
    let (hours, minutes) = zone.split_once(':')?;
    let seconds = i32::from(hours.parse::<i8>().ok()?).abs() * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    Some(if zone.starts_with('-') { -seconds } else { seconds })
}

fn days_from_date(year: i64, month: i64, day: i64) -> i64 {
    // With years that start in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469
}

fn date_from_days(days: i64) -> (i64, i64, i64) {
    // The estimate is never too early, and at most a few years too late.
    let mut year = 1972 + (days * 400).div_euclid(146_097);
    while days_from_date(year, 1, 1) > days {
        year -= 1;
    }
    let month = (1..=12).rfind(|month| days_from_date(year, *month, 1) <= days).unwrap_or(1);
    (year, month, days - days_from_date(year, month, 1) + 1)
}
