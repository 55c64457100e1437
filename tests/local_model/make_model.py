# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface_hub", "numpy"]
# ///
"""Downloads SmolLM2 and writes it as 8-bit GGUF for llama.cpp, without needing torch.

uv run tests/local_model/make_model.py .components/smol-135m.gguf
"""

import argparse
import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(name):
    return Path(hf_hub_download(REPOSITORY, name))


def download_json(name):
    return json.loads(download(name).read_bytes())


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config):
    tokenizer = download_json("tokenizer.json")
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(
        [control if i in special else normal for i in range(len(ids))]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(download_json("tokenizer_config.json")["chat_template"])


def tensors():
    """Each weight as float32. numpy has no bfloat16, which is a float32's top half."""
    file = np.memmap(download("model.safetensors"), np.uint8, "r")
    data_start = 8 + int(file[:8].view("<u8")[0])
    header = json.loads(bytes(file[8:data_start]))
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        assert tensor["dtype"] == "BF16", name
        start, end = (data_start + offset for offset in tensor["data_offsets"])
        halves = np.asarray(file[start:end]).view("<u2")
        yield name, (halves.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])


def add_weights(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    q8 = gguf.GGMLQuantizationType.Q8_0
    for source_name, weight in tensors():
        if heads := rotary_heads.get(source_name.split(".")[-2]):
            # llama.cpp wants the two rotary halves of each head interleaved.
            halves = weight.reshape(heads, 2, -1, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if weight.ndim == 1:
            writer.add_tensor(name, weight)
        else:
            writer.add_tensor(name, gguf.quantize(weight, q8), raw_dtype=q8)


def main():
    parser = argparse.ArgumentParser(description="Make the tests' language model.")
    parser.add_argument("output", type=Path, help="left alone if it exists")
    output = parser.parse_args().output
    if output.exists():
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = output.with_suffix(".part")
    config = download_json("config.json")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(output)


if __name__ == "__main__":
    main()
