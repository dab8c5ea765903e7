//! The `weftlm` command, run as users run it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::SMOL;
use crate::tiny::{Storage, TinyModel};

fn weftlm(folder: &Path, arguments: &[&str], input: &str) -> Output {
    let mut child = Command::new(env!("CARGO_BIN_EXE_weftlm"))
        .args(arguments)
        .args(if arguments.contains(&"--model") { &["--device", "cpu"] } else { &[][..] })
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

#[test]
fn a_kb_file_takes_edits_and_survives_bad_ones() {
    let folder = tempdir().unwrap();
    let kb = |arguments: &[&str]| {
        weftlm(folder.path(), &[&["kb"], arguments, &["--facts", "my.kb"]].concat(), "")
    };
    let stderr = |output: Output| String::from_utf8(output.stderr).unwrap();
    fs::write(
        folder.path().join("good.csv"),
        "subject,relation,object\nPeru,capital,Ely\nBo,age,7\n",
    )
    .unwrap();
    fs::write(folder.path().join("bad.csv"), "subject,relation,object\nCy,age,8\nDi,age,\n")
        .unwrap();
    assert!(kb(&["add", "--from", "good.csv"]).status.success());
    assert!(kb(&["add", "Peru", "capital", "Quill"]).status.success());
    assert!(
        stderr(kb(&["add", "--from", "bad.csv"]))
            .contains("bad.csv, line 3: the object is missing")
    );
    assert!(stderr(kb(&["remove", "2", "9"])).contains("unknown_fact"));
    assert_eq!(lines(&kb(&["list", "--json"])).len(), 3);
    let checked = kb(&["check"]);
    assert!(
        !checked.status.success() && checked.stdout.starts_with(b"Contradiction. 1:"),
        "{checked:?}"
    );

    assert!(
        kb(&["remove", "1"]).status.success()
            && kb(&["update", "3", "--object", "Port Ely"]).status.success()
    );
    assert!(kb(&["check", "--model", SMOL]).status.success());
    let question =
        ["ask", "--model", SMOL, "--facts", "my.kb", "--json", "What is the capital of Peru?"];
    let answer = &lines(&weftlm(folder.path(), &question, ""))[0];
    assert!(
        answer["text"].as_str().unwrap().starts_with("Port Ely") && answer["facts"][0]["id"] == "3",
        "{answer}"
    );
}

#[test]
fn an_uncalibrated_model_is_given_the_command_that_mends_it() {
    let model = TinyModel::standard().write(Storage::default());
    fs::write(model.path().join("f.tsv"), "ab\t{} is\txyz\n").unwrap();
    let facts = [
        json!("f.tsv"),
        json!([{ "subject": "ab", "relation": "{} is", "object": 12 }]),
        json!([{ "subject": "ab" }]),
    ];
    let requests = facts
        .map(|facts| json!({ "prompt": "ab is", "facts": facts, "max_tokens": 3 }).to_string())
        .join("\n");
    let batch = |more: &[&str]| {
        lines(&weftlm(model.path(), &[&["batch", "--model", "."], more].concat(), &requests))
    };
    assert!(
        batch(&[])[0]["error"]["message"]
            .as_str()
            .unwrap()
            .contains("`weftlm kb calibrate --model .`")
    );
    let calibrate = ["kb", "calibrate", "--model", ".", "--samples", "300", "--out", "fit"];
    assert!(weftlm(model.path(), &calibrate, "").status.success());
    let results = batch(&["--calibration", "fit"]);
    assert_eq!(
        [&results[0]["text"], &results[1]["text"], &results[2]["error"]["code"]],
        [" xy", " 12", "invalid_fact"]
    );
}
