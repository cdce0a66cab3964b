"""Small decoders with a past, in the spellings that exporters use, and with the faults that a cache must refuse."""

import numpy as np
from make_examples import HEAD_SIZE, HIDDEN, LOWEST, VOCABULARY, Network
from onnx import TensorProto, helper

HEADS, KV_HEADS, LAYERS, POSITIONS, STATIC_LENGTH = 4, 2, 2, 160, 128
FREQUENCIES = 10000 ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
ANGLES = np.outer(np.arange(POSITIONS), FREQUENCIES)
FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64


class Decoder(Network):
    """`traits` choose the attention op, the kind of positions, the mask, and faults."""

    def __init__(self, *traits):
        super().__init__()
        self.traits = set(traits)
        self.opset = 24 if self.traits & {"attention", "static"} else 18
        tokens = self.input("input_ids", INT64, ["batch", "seq"])
        length = STATIC_LENGTH if "static" in traits else "past"
        names = [f"past.{layer}.{part}" for layer in range(LAYERS) for part in "kv"]
        pasts = [self.input(name, FLOAT, ["batch", KV_HEADS, length, HEAD_SIZE]) for name in names]
        self.count = self.Gather(self.Shape(tokens), 1)
        self.before = self.Gather(self.Shape(pasts[0]), 2)
        self.total = self.Add(self.before, self.count)
        self.lengths()

        x = self.Gather(self.weight(VOCABULARY, HIDDEN, spread=1), tokens)
        if "learned" in traits:
            x = self.Add(x, self.Gather(self.weight(POSITIONS, HIDDEN, spread=1), self.ids))
        presents = []
        for layer in range(LAYERS):
            self.scope = f"/layer.{layer}"
            mixed, k, v = self.block(self.rms_norm(x), *pasts[2 * layer : 2 * layer + 2])
            presents += [self.Mul(k, 2.0) if "scaled_present" in traits else k, v]
            x = self.Add(x, self.linear(mixed, HEADS * HEAD_SIZE, HIDDEN))
            x = self.Add(x, self.linear(self.gelu(self.linear(self.rms_norm(x), HIDDEN, HIDDEN)), HIDDEN, HIDDEN))
        self.scope = "/head"
        self.output("logits", self.linear(self.faults(x, pasts), HIDDEN, VOCABULARY), ["batch", "seq", VOCABULARY])
        for name, present in zip(names, presents, strict=True):
            self.output(name.replace("past", "present"), present, ["batch", KV_HEADS, "total", HEAD_SIZE])

    def lengths(self):
        """The inputs that say where the new tokens stand."""
        if "static" in self.traits:
            self.start = self.input("write_at", INT64, ["batch"])
            self.filled = self.input("filled", INT64, ["batch"])
        elif "attention" not in self.traits:
            self.mask = self.input("attention_mask", INT64, ["batch", "total"])
        if self.traits & {"position_ids", "static"}:
            self.ids = self.input("position_ids", INT64, ["batch", "seq"])
        elif "cumsum" in self.traits:
            self.ids = self.Slice(
                self.Sub(self.CumSum(self.mask, 1), 1), self.Unsqueeze(self.before, [0]), [2**62], [1]
            )
        else:
            first = (0, self.count) if "restarting" in self.traits else (self.before, self.total)
            self.ids = self.Unsqueeze(self.Range(*first, 1), [0])

    def rotated(self, x):
        if self.traits & {"learned", "alibi"}:
            return x
        if "sliced_tables" in self.traits:
            end = self.Unsqueeze(self.total, [0])
            tables = (np.tile(function(ANGLES), 2).astype("f") for function in (np.cos, np.sin))
            rows = (self.Gather(self.Slice(table, [0], end), self.ids) for table in tables)
            return self.rotate(x, *(self.Unsqueeze(row, [1]) for row in rows))
        angles = self.Mul(self.Cast(self.Unsqueeze(self.ids, [1, 3]), to=FLOAT), np.tile(FREQUENCIES, 2).astype("f"))
        if "stretching" in self.traits:
            angles = self.Div(angles, self.Cast(self.Max(self.total, 16), to=FLOAT))
        return self.rotate(x, self.Cos(angles), self.Sin(angles))

    def additive_mask(self):
        keys, queries = self.Range(0, self.total, 1), self.Unsqueeze(self.Range(self.before, self.total, 1), [1])
        keep = self.Cast(self.Unsqueeze(self.mask, [1, 2]), to=TensorProto.BOOL)
        if "bidirectional" not in self.traits:
            keep = self.And(keep, self.LessOrEqual(keys, queries))
        if "window" in self.traits:
            keep = self.And(keep, self.Greater(keys, self.Sub(queries, 9)))
        mask = self.Where(keep, 0.0, -1e4 if "mild" in self.traits else LOWEST)
        if "alibi" in self.traits:
            slopes = 0.5 ** np.arange(2, 2 + HEADS, dtype=np.float32).reshape(HEADS, 1, 1)
            mask = self.Add(mask, self.Mul(self.Cast(keys, to=FLOAT), slopes))
        return mask

    def block(self, x, past_k, past_v):
        if "gqa" in self.traits:
            qkv = [self.linear(x, HIDDEN, count * HEAD_SIZE) for count in (HEADS, KV_HEADS, KV_HEADS)]
            last = self.Cast(self.Sub(self.ReduceSum(self.mask, [1], keepdims=0), 1), to=INT32)
            total = self.Cast(self.Gather(self.Shape(self.mask), 1), to=INT32)
            tables = (np.cos(ANGLES).astype("f"), np.sin(ANGLES).astype("f"))
            attributes = {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": 1, "domain": "com.microsoft"}
            return self.GroupQueryAttention(*qkv, past_k, past_v, last, total, *tables, results=3, **attributes)
        q, k = (self.rotated(self.heads(x, count)) for count in (HEADS, KV_HEADS))
        v = self.heads(x, KV_HEADS)
        if "static" in self.traits:
            k, v = self.TensorScatter(past_k, k, self.start), self.TensorScatter(past_v, v, self.start)
            mixed = self.Attention(q, k, v, "", "", "", self.filled, is_causal=1)
        elif "attention" in self.traits:
            mixed, k, v = self.Attention(q, k, v, "", past_k, past_v, is_causal=1, results=3)
        else:
            k, v = self.Concat(past_k, k, axis=2), self.Concat(past_v, v, axis=2)
            return self.attention(q, self.repeat_heads(k, 2), self.repeat_heads(v, 2), self.additive_mask()), k, v
        return self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1]), k, v

    def faults(self, x, pasts):
        if "mixing" in self.traits:
            return self.Sub(x, self.ReduceMean(x, [1]))
        if "reads_past" in self.traits:
            return self.Add(x, self.ReduceSum(pasts[0], [1, 2, 3], keepdims=0))
        if "counts" in self.traits:
            return self.Mul(x, self.Cast(self.total, to=FLOAT))
        return x

    def model(self):
        model = super().model()
        model.ir_version = 10
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model


def whole_text_inputs(model, tokens):
    """The inputs that give the logits of a whole text in one call, with no past."""
    count = len(tokens)
    known = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, count), np.int64),
        "position_ids": np.arange(count)[None],
        "write_at": np.array([0]),
        "filled": np.array([count]),
    }
    inputs = {}
    for port in model.graph.input:
        shape = [dimension.dim_value for dimension in port.type.tensor_type.shape.dim]
        inputs[port.name] = known[port.name] if port.name in known else np.zeros([1, *shape[1:]], np.float32)
    return inputs
