//! Host values as the arguments of kernels.

use std::fmt::Debug;

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, Element},
    launch::Bindings,
};

/// Both methods must visit the same buffers and scalars in the same order.
pub(crate) trait Argument {
    /// The parameter, as the expansion of a kernel takes it.
    type Parameter;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> Self::Parameter;

    fn bind_value(&self, bindings: &mut Bindings);
}

/// A `#[comptime]` parameter. Each distinct `Debug` output is compiled separately.
pub(crate) struct Constant<T>(pub T);

impl<T: Clone + Debug> Argument for Constant<T> {
    type Parameter = T;

    fn declare_parameter(&self, _: &mut KernelBuilder) -> T {
        self.0.clone()
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        bindings.add_constant(&self.0);
    }
}

/// A `&mut Array<Atomic<T>>`.
pub(crate) struct Atomics<'a, T>(pub &'a mut Buffer<T>);

macro_rules! implement_for_buffers {
    ($($argument:ty => $item:ty, $declare:ident, |$value:ident| $buffer:expr;)*) => {$(
        impl<T: Element> Argument for $argument {
            type Parameter = NativeExpand<Array<$item>>;

            fn declare_parameter(&self, builder: &mut KernelBuilder) -> Self::Parameter {
                builder.$declare(<$item>::as_type(&builder.scope)).into()
            }

            fn bind_value(&self, bindings: &mut Bindings) {
                let $value = self;
                bindings.add_buffer($buffer);
            }
        }
    )*};
}

implement_for_buffers! {
    &Buffer<T> => T, input_array, |buffer| buffer;
    &mut Buffer<T> => T, output_array, |buffer| buffer;
    Atomics<'_, T> => Atomic<T>, output_array, |atomics| atomics.0;
}

macro_rules! implement_for_scalars {
    ($($scalar:ty as $stored:ty),*) => {$(
        impl Argument for $scalar {
            type Parameter = NativeExpand<$scalar>;

            fn declare_parameter(&self, builder: &mut KernelBuilder) -> Self::Parameter {
                builder.scalar(<$stored>::cube_type()).into()
            }

            fn bind_value(&self, bindings: &mut Bindings) {
                bindings.add_scalar(*self as $stored);
            }
        }
    )*};
}

implement_for_scalars!(f64 as f64, i32 as i32, u32 as u32, usize as u32);

/// A `&Sequence<T>` of scalars, whose length is a constant of the kernel.
impl<T: Argument<Parameter = NativeExpand<T>> + CubePrimitive> Argument for &[T] {
    type Parameter = SequenceExpand<T>;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> Self::Parameter {
        let mut sequence = Sequence::<T>::__expand_new(&mut builder.scope);
        for value in *self {
            let parameter = value.declare_parameter(builder);
            sequence.__expand_push_method(&mut builder.scope, parameter);
        }
        sequence
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        bindings.add_constant(&self.len());
        self.iter().for_each(|value| value.bind_value(bindings));
    }
}
