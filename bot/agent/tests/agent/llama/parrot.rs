//! Writes a GGUF model that knows a few answers by heart. Its one layer is all zeros, so each token
//! depends on the last alone. Unlike a small trained model, it can be made to think and call tools.

const WIDTH: usize = 64;
const END: usize = 1;

/// Each chain is a token that ends a prompt, then the tokens of the answer to it.
pub fn model(chains: &[Vec<String>]) -> Vec<u8> {
    // The kinds are GGUF's: normal 1, unknown 2, control 3, user-defined 4 and byte 6.
    let mut tokens: Vec<_> = [("<unk>", 2u32), ("<|im_end|>", 3), ("<|im_start|>", 3), ("▁", 1)]
        .map(|(text, kind)| (text.to_owned(), kind))
        .into();
    tokens.extend((0..=255).map(|byte| (format!("<0x{byte:02X}>"), 6)));
    let first = tokens.len();
    tokens.extend(chains.iter().flatten().map(|text| (text.clone(), 4)));

    // Each token of a chain has a dimension of its own, which only its successor's output row picks up.
    let (mut embedding, mut output) = (vec![0.0; tokens.len() * WIDTH], vec![0.0; tokens.len() * WIDTH]);
    (0..first).for_each(|token| embedding[token * WIDTH] = 1.0);
    output[END * WIDTH] = 10.0;
    let ends = chains.iter().flat_map(|chain| (1..=chain.len()).map(|at| at == chain.len()));
    for ((token, dimension), is_last) in (first..).zip(1..WIDTH).zip(ends) {
        embedding[token * WIDTH + dimension] = 1.0;
        output[if is_last { END } else { token + 1 } * WIDTH + dimension] = 10.0;
    }
    let mut tensors = vec![("token_embd".to_owned(), embedding), ("output".to_owned(), output)];
    tensors.extend(
        ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map(|name| (name.into(), vec![1.0; WIDTH])),
    );
    let layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
    tensors.extend(layer.map(|name| (format!("blk.0.{name}"), vec![0.0; WIDTH * WIDTH])));

    let number = |value: usize| typed(4, (value as u32).to_le_bytes());
    let list =
        |kind, items: Vec<Vec<u8>>| typed(9, typed(kind, [size(items.len()), items.concat()].concat()));
    let settings = [
        ("general.architecture", typed(8, text("llama"))),
        ("llama.context_length", number(4096)),
        ("llama.embedding_length", number(WIDTH)),
        ("llama.feed_forward_length", number(WIDTH)),
        ("llama.block_count", number(1)),
        ("llama.attention.head_count", number(1)),
        ("llama.attention.layer_norm_rms_epsilon", typed(6, 1e-5f32.to_le_bytes())),
        ("tokenizer.ggml.model", typed(8, text("llama"))),
        ("tokenizer.ggml.tokens", list(8, tokens.iter().map(|(it, _)| text(it)).collect())),
        (
            "tokenizer.ggml.token_type",
            list(5, tokens.iter().map(|(_, it)| it.to_le_bytes().into()).collect()),
        ),
        ("tokenizer.ggml.bos_token_id", number(0)),
        ("tokenizer.ggml.eos_token_id", number(END)),
        ("tokenizer.ggml.add_bos_token", typed(7, [0])),
        ("tokenizer.ggml.add_space_prefix", typed(7, [0])),
        ("tokenizer.chat_template", typed(8, text(include_str!("template.jinja")))),
    ];

    let mut file =
        [b"GGUF".to_vec(), 3u32.to_le_bytes().into(), size(tensors.len()), size(settings.len())].concat();
    settings.into_iter().for_each(|(name, value)| file.extend([text(name), value].concat()));
    let mut data = Vec::new();
    for (name, weights) in tensors {
        let shape = typed(2, [size(WIDTH), size(weights.len() / WIDTH)].concat());
        file.extend([text(&format!("{name}.weight")), shape, typed(0, size(data.len()))].concat());
        data.extend(weights.into_iter().flat_map(f32::to_le_bytes));
    }
    file.resize(file.len().next_multiple_of(32), 0);
    [file, data].concat()
}

fn typed(kind: u32, value: impl AsRef<[u8]>) -> Vec<u8> {
    [&kind.to_le_bytes(), value.as_ref()].concat()
}

fn size(value: usize) -> Vec<u8> {
    (value as u64).to_le_bytes().into()
}

fn text(value: &str) -> Vec<u8> {
    [size(value.len()), value.into()].concat()
}
