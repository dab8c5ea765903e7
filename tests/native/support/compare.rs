//! How close an answer must be to the oracle's, or to another answer.

use std::collections::BTreeMap;

use weftlm::{Answer, ErrorCode, Result};

use crate::oracle::Prediction;

/// Covers rounding KV to f16. `sensitivity` shows that mistakes of layout are far larger.
pub const LOGPROB_TOLERANCE: f64 = 0.01;
pub const SHARE_TOLERANCE: f64 = 0.002;
/// Two logits closer than this may swap places.
pub const CLEAR_LEAD: f64 = 2.0 * LOGPROB_TOLERANCE;

pub fn differences(left: &[impl Copy + Into<f64>], right: &[impl Copy + Into<f64>]) -> Vec<f64> {
    assert_eq!(left.len(), right.len(), "the numbers of tokens differ");
    let gaps: Vec<f64> =
        left.iter().zip(right).map(|(&a, &b)| (a.into() - b.into()).abs()).collect();
    assert!(gaps.iter().all(|gap| gap.is_finite()), "a value is not finite: {gaps:?}");
    gaps
}

pub fn worst_difference(left: &[impl Copy + Into<f64>], right: &[impl Copy + Into<f64>]) -> f64 {
    differences(left, right).into_iter().fold(0.0, f64::max)
}

/// Checks a scored continuation and returns the worst difference in log-probability.
#[track_caller]
pub fn assert_scores_match(answer: &Answer, expected: &Prediction) -> f64 {
    let (logprobs, wanted) = (answer.logprobs.as_ref().unwrap(), expected.logprobs());
    let worst = worst_difference(logprobs, &wanted);
    assert!(worst < LOGPROB_TOLERANCE, "off by {worst}:\n{logprobs:.3?}\n{wanted:.3?}");
    for (step, lead) in expected.leads().into_iter().enumerate() {
        let greedy = answer.greedy.as_ref().unwrap()[step];
        assert!(lead.abs() < CLEAR_LEAD || greedy == (lead > 0.0), "token {step} leads by {lead}");
    }
    assert_shares_match(answer, &expected.shares(1));
    worst
}

#[track_caller]
pub fn assert_greedy(expected: &Prediction) {
    let leads = expected.leads();
    assert!(leads.iter().all(|&lead| lead > -CLEAR_LEAD), "a likelier token lost: {leads:.3?}");
}

#[track_caller]
pub fn assert_shares_match(answer: &Answer, expected: &BTreeMap<String, f64>) {
    assert_eq!(answer.blocks.len(), expected.len(), "{:?} against {expected:?}", answer.blocks);
    for (id, share) in expected {
        let block = answer.blocks.iter().find(|block| block.id == *id).unwrap();
        let gap = (f64::from(block.attention) - share).abs();
        assert!(gap < SHARE_TOLERANCE, "{:?} against {expected:?}", answer.blocks);
    }
}

/// Everything but usage and timings must be exactly equal.
#[track_caller]
pub fn assert_identical(left: &Answer, right: &Answer) {
    assert_eq!(left.logprobs, right.logprobs);
    assert_eq!(left.greedy, right.greedy);
    assert_eq!(left.text, right.text);
    assert_eq!(left.blocks, right.blocks);
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, code: ErrorCode, cause: &str) {
    let Err(error) = result else { panic!("expected {code:?}, naming {cause:?}") };
    assert_eq!(error.code, code, "{error}");
    assert!(error.message.contains(cause), "{:?} does not name {cause:?}", error.message);
}
