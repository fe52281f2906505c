use std::sync::Arc;

use sciml_train::{BackwardContext, record, tch::Tensor};

use crate::get_error_message;

fn create_leaf(values: &[f64]) -> Tensor {
    Tensor::from_slice(values).set_requires_grad(true)
}

fn multiply_tensors(a: &Tensor, b: &Tensor) -> Tensor {
    let backward = |context: BackwardContext| {
        let gradient = |i: usize| {
            context.needs_gradient[i].then(|| context.output_gradient * context.inputs[1 - i])
        };
        Ok::<_, String>(vec![gradient(0), gradient(1)])
    };
    record(&(a.detach() * b.detach()), &[a, b], backward).unwrap()
}

#[test]
fn rust_gradient_chains_with_libtorch_gradients() {
    let (a, b) = (create_leaf(&[2.0, 3.0]), Tensor::from_slice(&[5.0, 7.0]));
    multiply_tensors(&a.square(), &b).square().sum(None).backward();
    // ∂(a²b)²/∂a = 4a³b²
    assert_eq!(Vec::<f64>::try_from(a.grad()).unwrap(), [800.0, 5292.0]);
}

#[test]
fn backward_failures_become_errors() {
    type BackwardFunction = fn(BackwardContext) -> Result<Vec<Option<Tensor>>, &'static str>;
    let cases: [(BackwardFunction, _); 3] = [
        (|_| Err("custom failure"), "custom failure"),
        (|_| Ok(vec![]), "0 gradients for 1 inputs"),
        (|_| panic!("deliberate panic"), "panicked"),
    ];
    for (backward, expected) in cases {
        let a = create_leaf(&[1.0]);
        assert!(
            get_error_message(record(&a.detach(), &[&a], backward).unwrap().f_backward())
                .contains(expected)
        );
    }
}

#[test]
fn second_derivatives_are_rejected() {
    let a = create_leaf(&[1.0]);
    let graph = Tensor::f_run_backward(&[multiply_tensors(&a, &a)], &[&a], true, true);
    assert!(get_error_message(graph).contains("no second derivative"));
}

#[test]
fn closure_is_freed_with_the_graph() {
    let (a, token) = (create_leaf(&[1.0]), Arc::new(()));
    let captured = Arc::clone(&token);
    let output = record(&a.detach(), &[&a], move |_| Err(Arc::strong_count(&captured))).unwrap();
    assert_eq!(Arc::strong_count(&token), 2);
    drop(output);
    assert_eq!(Arc::strong_count(&token), 1);
}
