// The function that ACTIVATION names, in the order of `Activation` in `src/program.rs`.

const RELU = 1u;
const LEAKY_RELU = 2u;
const GELU = 3u;
const GELU_TANH = 4u;
const SILU = 5u;
const SOFTMAX = 6u;
const SPARSEMAX = 7u;

fn logistic(x: vec4<f32>) -> vec4<f32> {
    return 1.0 / (1.0 + exp(min(-x, vec4(80.0))));
}

// By formula 7.1.26 of Abramowitz and Stegun for the error function.
fn gelu(x: vec4<f32>) -> vec4<f32> {
    let scaled = abs(x) * inverseSqrt(2.0);
    let t = 1.0 / (1.0 + 0.3275911 * scaled);
    let series = t * (0.2548296 + t * (-0.28449672 + t * (1.4214138 + t * (-1.453152 + t * 1.0614054))));
    return max(x, vec4(0.0)) - 0.5 * abs(x) * series * weight(-scaled * scaled);
}

// Softmax and sparsemax need a whole row, and leave the scores as they are here.
fn activate(x: vec4<f32>) -> vec4<f32> {
    if ACTIVATION == RELU {
        return max(x, vec4(0.0));
    } else if ACTIVATION == LEAKY_RELU {
        return max(x, 0.01 * x);
    } else if ACTIVATION == GELU {
        return gelu(x);
    } else if ACTIVATION == GELU_TANH {
        return x * logistic(x * (1.5957691 + 0.07135482 * x * x));
    } else if ACTIVATION == SILU {
        return x * logistic(x);
    }
    return x;
}
