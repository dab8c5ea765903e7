//! Accuracies and paired differences, in points, with 95% intervals.

use std::collections::BTreeSet;

use serde::Serialize;

use super::condition::Condition;

const Z: f64 = 1.96;

#[derive(Clone, Copy, Serialize)]
pub struct Outcome {
    pub condition: Condition,
    pub kind: &'static str,
    pub correct: bool,
    pub tokens: usize,
}

#[derive(Serialize)]
pub struct Row {
    kind: &'static str,
    condition: Condition,
    questions: usize,
    mean_prompt_tokens: f64,
    accuracy: Estimate,
    /// From the first condition, on the same questions.
    difference: Estimate,
}

#[derive(Serialize)]
struct Estimate {
    value: f64,
    low: f64,
    high: f64,
}

pub fn rows(outcomes: &[Outcome], conditions: &[Condition]) -> Vec<Row> {
    let kinds: BTreeSet<&str> = outcomes.iter().map(|outcome| outcome.kind).collect();
    let row = |kind, condition| {
        let under = |condition| {
            outcomes
                .iter()
                .filter(move |outcome| (outcome.kind, outcome.condition) == (kind, condition))
        };
        let scores = |condition| under(condition).map(|outcome| f64::from(outcome.correct));
        let differences: Vec<f64> =
            scores(condition).zip(scores(conditions[0])).map(|(own, first)| own - first).collect();
        let count = differences.len() as f64;
        Row {
            kind,
            condition,
            questions: differences.len(),
            mean_prompt_tokens: under(condition).map(|outcome| outcome.tokens as f64).sum::<f64>()
                / count,
            accuracy: wilson(scores(condition).sum::<f64>() / count, count),
            difference: mean(&differences),
        }
    };
    kinds
        .into_iter()
        .flat_map(|kind| conditions.iter().map(move |&condition| row(kind, condition)))
        .collect()
}

fn wilson(share: f64, count: f64) -> Estimate {
    let weight = Z * Z / count;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt() / (1.0 + weight);
    Estimate { value: 100.0 * share, low: 100.0 * (centre - reach), high: 100.0 * (centre + reach) }
}

fn mean(values: &[f64]) -> Estimate {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance =
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    let reach = Z * (variance / count).sqrt();
    Estimate { value: 100.0 * mean, low: 100.0 * (mean - reach), high: 100.0 * (mean + reach) }
}

pub fn table(rows: &[Row]) -> String {
    let line = |Row {
                    kind,
                    condition,
                    questions,
                    mean_prompt_tokens: tokens,
                    accuracy,
                    difference,
                }: &Row| {
        let condition = format!("{condition:?}");
        format!(
            "{kind:<11}{condition:<14}{questions:>9}{tokens:>8.0}   {:5.1} ({:4.1} to {:4.1})   {:+5.1} ({:+.1} to {:+.1})\n",
            accuracy.value,
            accuracy.low,
            accuracy.high,
            difference.value,
            difference.low,
            difference.high,
        )
    };
    let header =
        "Kind       Condition     Questions  Tokens   Accuracy, % (95%)      Difference (95%)\n";
    header.to_owned() + &rows.iter().map(line).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_worked_examples() {
        let Estimate { low, high, .. } = wilson(0.8, 10.0);
        assert!((low - 49.0).abs() < 0.1 && (high - 94.3).abs() < 0.1, "{low} to {high}");
        let Estimate { value, high, .. } = mean(&[1.0, 0.0, 0.0, -1.0, 1.0]);
        assert!((value - 20.0).abs() < 1e-9 && (high - 93.3).abs() < 0.1, "{value} to {high}");
    }
}
