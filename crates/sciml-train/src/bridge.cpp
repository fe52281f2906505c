// A node of libtorch's autograd graph whose backward pass is Rust. See bridge.rs.

#include <torch/csrc/autograd/custom_function.h>

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Fills `gradients` with tensors that the caller owns. Returns null, or an error message.
using Backward = const char *(*)(void *state, Tensor **inputs, const bool *needs_gradient,
                                 size_t count, Tensor *output_gradient, Tensor **gradients);

namespace {

struct Callback : torch::CustomClassHolder {
  Callback(void *state, Backward backward, void (*release)(void *))
      : state(state, release), backward(backward) {}
  std::unique_ptr<void, void (*)(void *)> state;
  Backward backward;
};

struct RustFunction : torch::autograd::Function<RustFunction> {
  // The output is passed by pointer so that libtorch does not treat it as an input.
  static Tensor forward(AutogradContext *context, at::TensorList inputs, const Tensor *output,
                        c10::intrusive_ptr<Callback> callback) {
    context->save_for_backward(inputs.vec());
    context->saved_data["callback"] = c10::IValue::make_capsule(std::move(callback));
    return *output;
  }

  static variable_list backward(AutogradContext *context, variable_list output_gradient) {
    TORCH_CHECK(!at::GradMode::is_enabled(),
                "this operation has no second derivative; run backward without create_graph");
    variable_list inputs = context->get_saved_variables();
    const size_t count = inputs.size();
    std::vector<Tensor *> pointers, gradients(count, nullptr);
    auto needs_gradient = std::make_unique<bool[]>(count);
    for (size_t i = 0; i < count; i++) {
      pointers.push_back(&inputs[i]);
      needs_gradient[i] = context->needs_input_grad(i);
    }
    auto capsule = context->saved_data["callback"].toCapsule();
    auto *callback = static_cast<Callback *>(capsule.get());
    const char *error = callback->backward(callback->state.get(), pointers.data(),
                                           needs_gradient.get(), count, &output_gradient[0],
                                           gradients.data());
    TORCH_CHECK(!error, error);
    variable_list results(count + 2);
    for (size_t i = 0; i < count; i++) {
      if (std::unique_ptr<Tensor> gradient{gradients[i]}) results[i] = *gradient;
    }
    return results;
  }
};

}  // namespace

// Takes ownership of `state`. On failure it returns null and sets `error_message`, which is valid
// until this thread's next call.
extern "C" Tensor *sciml_record(const Tensor *output, const Tensor *const *inputs, size_t count,
                                void *state, Backward backward, void (*release)(void *),
                                const char **error_message) {
  try {
    auto callback = c10::make_intrusive<Callback>(state, backward, release);
    variable_list list;
    for (size_t i = 0; i < count; i++) list.push_back(*inputs[i]);
    return new Tensor(RustFunction::apply(at::TensorList(list), output, callback));
  } catch (const std::exception &error) {
    thread_local std::string message;
    message = error.what();
    *error_message = message.c_str();
    return nullptr;
  }
}
