//! The `weftlm` command, run as users run it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::tiny::{Storage, TinyModel};

fn weftlm(folder: &Path, arguments: &[&str], input: &str) -> Output {
    let mut child = Command::new(env!("CARGO_BIN_EXE_weftlm"))
        .args(arguments)
        .args(if arguments[0] == "search" { &[][..] } else { &["--device", "cpu"] })
        .current_dir(folder)
        .env_remove("WEFTLM_STORE")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn lines(output: &Output) -> Vec<Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn ask_answers_from_the_example_graph() {
    let (root, model) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), "HuggingFaceTB/SmolLM2-135M-Instruct");
    let question = "Who leads the Lantern project?";
    let output =
        weftlm(root, &["ask", "--model", model, "--docs", "examples/graph.json", question], "");
    assert!(String::from_utf8_lossy(&output.stdout).contains("Mara Voss"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("Using the CPU"), "{output:?}");
}

#[test]
fn a_missing_model_is_named() {
    let output = weftlm(tempdir().unwrap().path(), &["ask", "--model", "./nowhere", "Why?"], "");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success()
            && message.contains("model_not_found")
            && message.contains("./nowhere"),
        "{message}"
    );
}

#[test]
fn batch_goes_on_after_errors_and_keeps_its_cache() {
    let model = TinyModel::standard().write(Storage::default());
    fs::write(model.path().join("good.csv"), "id,text\na,apples are red\nb,boats float\n").unwrap();
    fs::write(model.path().join("bad.jsonl"), "{\"id\": \"a\", \"text\": \"x\"}\n{\"id\": oops}\n")
        .unwrap();
    let good = json!({ "question": "apples?", "docs": "good.csv", "max_tokens": 4 });
    let requests = [
        good.to_string(),
        "not JSON".to_owned(),
        json!({ "question": "apples?", "docs": "bad.jsonl" }).to_string(),
        json!({ "question": "apples?", "max_tokens": "four" }).to_string(),
        String::new(),
        good.to_string(),
    ];
    let results = lines(&weftlm(model.path(), &["batch", "--model", "."], &requests.join("\r\n")));
    assert_eq!(results.len(), 5);
    for (result, code, cause) in [
        (1, "invalid_request", "JSON"),
        (2, "invalid_graph", "bad.jsonl, line 2"),
        (3, "invalid_request", "max_tokens"),
    ] {
        let error = &results[result]["error"];
        assert!(
            error["code"] == code && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    assert_eq!(results[4]["text"], results[0]["text"]);
    assert_eq!(
        (&results[0]["usage"]["cached_tokens"], &results[4]["usage"]["computed_tokens"]),
        (&json!(0), &json!(1))
    );
}

#[test]
fn a_new_process_reads_the_index_of_a_folder_of_notes() {
    let model = TinyModel::standard().write(Storage::default());
    fs::create_dir(model.path().join("notes")).unwrap();
    for (name, text) in
        [("Loom", "It holds the [[Warp]]. "), ("Warp", "It runs lengthwise, see [[gone]]. ")]
    {
        fs::write(model.path().join(format!("notes/{name}.md")), text.repeat(10)).unwrap();
    }
    let run = |command: &[&str]| {
        let shared = ["--model", ".", "--docs", "notes", "--store", "store", "--json"];
        lines(&weftlm(model.path(), &[command, &shared].concat(), "")).remove(0)
    };
    let search = weftlm(model.path(), &["search", "--docs", "notes", "--json", "lengthwise"], "");
    assert_eq!(lines(&search)[0]["parts"][0]["id"], "Warp.md");
    assert_eq!(run(&["index"])["encoded_parts"], 2);
    let answer = run(&["ask", "--max-tokens", "2", "Loom?"]);
    assert_eq!(answer["blocks"][1]["id"], "Loom.md");
    assert!(answer["usage"]["computed_tokens"].as_u64().unwrap() < 30, "{answer}");
}

#[test]
fn eval_asks_each_question_under_each_condition() {
    let model = TinyModel::standard().write(Storage::default());
    let record = json!({
        "question": "Where does the owner of Old Mill live?",
        "answer": "Varn",
        "context": [["Old Mill", ["Ida owns it."]], ["Ida", ["Ida lives in Varn."]]],
        "evidences": [["Old Mill", "owner", "Ida"], ["Ida", "home", "Varn"]],
    });
    fs::write(model.path().join("qa.jsonl"), record.to_string()).unwrap();
    let results = lines(&weftlm(
        model.path(),
        &["eval", "qa", "--model", ".", "--data", "qa.jsonl", "--json"],
        "",
    ));
    assert_eq!(results[0]["asked"], "What is the home of Ida?");
    assert_eq!((results.len(), results[10]["rows"].as_array().unwrap().len()), (2 * 5 + 1, 2 * 5));
}
