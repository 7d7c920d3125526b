from support import ROOT, SMOL, cli, pages, read_lines


def tasks_run(preset, output, *flags):
    small = ["--limit", 1, "--gen_kwargs", "max_gen_toks=2", "--output", output]
    cli("run", "--config", ROOT / "presets" / preset, *small, *flags)
    return {row["task"] for row in read_lines(output / "selections.jsonl")}


def test_the_lsc_preset_runs_on_a_small_model(public_data, tmp_path):
    tokens = (
        ROOT / "lsc_eval" / "backends" / "summary" / "tokens" / "SmolLM2-135M-Instruct.safetensors"
    )
    flags = ["--model_args", f"pretrained={SMOL}", "--summary-tokens", tokens, "--num-samples", 1]
    flags += ["--metadata", '{"plain_answers": true}', "--confirm_run_unsafe_code"]
    assert len(tasks_run("lsc_paper.yaml", tmp_path, *flags)) == 11
    assert "Short average" in pages(tmp_path)


def test_the_mrc_preset_runs_on_a_small_model(tiny, public_data, tmp_path):
    assert (
        len(
            tasks_run(
                "mrc_paper.yaml", tmp_path, "--model_args", f"pretrained={tiny},max_length=16384"
            )
        )
        == 4
    )
