//! The tiny model must be sensitive enough that a mistake of layout cannot hide in the tolerance.

use weftlm::Request;

use crate::oracle::{Encoding, Prediction, lay_out};
use crate::support::compare::{LOGPROB_TOLERANCE, worst_difference};
use crate::support::requests::{ALL_POSITIONS, example};
use crate::tiny::TinyModel;
use crate::tiny::tokens::encode;

#[track_caller]
fn assert_told_apart(right: Vec<Encoding>, wrong: Vec<Encoding>, mistake: &str) {
    let (model, answer) = (TinyModel::standard(), encode(&example().continuation.unwrap()));
    let logprobs = |layout| Prediction::from_layout(&model, layout, answer.clone()).logprobs();
    let difference = worst_difference(&logprobs(right), &logprobs(wrong));
    println!("{mistake}: {difference:.3}");
    assert!(difference > 10.0 * LOGPROB_TOLERANCE, "{mistake} changes only {difference}");
}

#[test]
fn a_dropped_edge_shows() {
    for edge in 0..example().graph.unwrap().edges.len() {
        let mut wrong = example();
        wrong.graph.as_mut().unwrap().edges.remove(edge);
        assert_told_apart(lay_out(&example()), lay_out(&wrong), &format!("dropping edge {edge}"));
    }
}

#[test]
fn a_missing_round_shows() {
    let with_hops = |hops| lay_out(&Request { hops: Some(hops), ..example() });
    for hops in 1..=2 {
        assert_told_apart(with_hops(hops), with_hops(hops - 1), &format!("missing round {hops}"));
    }
}

#[test]
fn the_wrong_positions_show() {
    let placed = |positions| lay_out(&Request { positions: Some(positions), ..example() });
    for (index, &right) in ALL_POSITIONS.iter().enumerate() {
        for &wrong in &ALL_POSITIONS[..index] {
            assert_told_apart(placed(right), placed(wrong), &format!("{wrong:?} for {right:?}"));
        }
    }
}

#[test]
fn a_block_read_one_position_late_shows() {
    for read in 0..lay_out(&example()).last().unwrap().reads.len() {
        let mut wrong = lay_out(&example());
        wrong.last_mut().unwrap().reads[read].start += 1;
        assert_told_apart(lay_out(&example()), wrong, &format!("moving span {read}"));
    }
}
