"""Compares weftlm with llama.cpp on GGUF files of SmolLM2-135M-Instruct: tokens, and perplexity.

Needs torch, transformers and gguf; `weftlm` and llama.cpp's programs on PATH; and `npm run build`.
Run it with `python scripts/compare_gguf.py FOLDER [TYPE...]`. The GGUF files go in FOLDER.
"""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from gguf_files import write_gguf

ROOT = Path(__file__).parent.parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROSE = ROOT / "tests" / "fixtures" / "prose.txt"
TYPES = ["F16", "BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q5_1", "Q5_0", "Q4_K_M", "Q4_1", "Q4_0"]
CONTEXT = 256
TOKENIZE = """
const { load } = await import("weftlm");
const [model, file] = process.argv.slice(1);
const text = (await import("node:fs")).readFileSync(file, "utf8");
console.log(JSON.stringify(await (await load(model, { storage: false })).tokenize(text)));
"""


def output(*command: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True, cwd=ROOT)


def compare_tokens(model: Path) -> None:
    for file in [
        PROSE,
        ROOT / "docs" / "formats.md",
        ROOT / "src" / "kb" / "tests" / "retrieval.rs",
    ]:
        theirs = output("llama-tokenize", "-m", model, "-f", file, "--ids", "--no-escape").stdout
        ours = json.loads(output("node", "--input-type=module", "-e", TOKENIZE, model, file).stdout)
        print(f"{file.name}: {len(ours)} tokens, the same: {ours == json.loads(theirs)}")


def our_perplexity(model: Path) -> float:
    """As llama.cpp has it: in each chunk, the tokens after the middle one."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer.encode(PROSE.read_text(encoding="utf-8"))
    requests = []
    for start in range(0, len(tokens) - CONTEXT + 1, CONTEXT):
        middle = start + CONTEXT // 2 + 1
        parts = [tokens[start:middle], tokens[middle : start + CONTEXT]]
        prompt, continuation = (tokenizer.decode(part) for part in parts)
        if [tokenizer.encode(prompt), tokenizer.encode(continuation)] != parts:
            raise ValueError(f"the chunk at token {start} changes when it is cut")
        requests.append(json.dumps({"prompt": prompt, "continuation": continuation}))
    answers = output("weftlm", "batch", "--model", model, text="\n".join(requests)).stdout
    scores = [score for line in answers.splitlines() for score in json.loads(line)["logprobs"]]
    return math.exp(-sum(scores) / len(scores))


def main() -> None:
    source = Path(sys.argv[1]).resolve() / "source.gguf"
    if not source.exists():
        files = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
        write_gguf(Path(files), source, "smollm")
    compare_tokens(source)
    for kind in sys.argv[2:] or TYPES:
        model = source.with_stem(kind)
        output("llama-quantize", source, model, kind)
        run = output("llama-perplexity", "-m", model, "-f", PROSE, "-c", str(CONTEXT))
        theirs = float(re.findall(r"PPL = ([\d.]+)", run.stdout + run.stderr)[0])
        ours = our_perplexity(model)
        print(f"{kind}: llama.cpp {theirs:.3f}, weftlm {ours:.3f}, {ours / theirs - 1:+.2%}")


if __name__ == "__main__":
    main()
