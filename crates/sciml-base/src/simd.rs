//! Run-time selection of the SIMD instruction set.

use std::sync::LazyLock;

pub use fearless_simd;
use fearless_simd::Level;

/// The widest instruction set of this processor. With the feature `simd-override`, the environment
/// can limit it: `SCIML_SIMD=avx2` (or `SCIML_NO_AVX512=1`) and `SCIML_SIMD=baseline`.
#[inline]
pub fn get_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        if !cfg!(feature = "simd-override") {
            return Level::new();
        }
        let read_variable = |name| std::env::var(name).unwrap_or_default();
        match (read_variable("SCIML_SIMD").as_str(), read_variable("SCIML_NO_AVX512").as_str()) {
            ("baseline", _) => Level::baseline(),
            (limit, "" | "0") if limit != "avx2" => Level::new(),
            _ => limit_to_avx2(Level::new()),
        }
    });
    *LEVEL
}

fn limit_to_avx2(level: Level) -> Level {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Evaluates `$body` with `$simd` bound to the instruction set of [`get_level`]. Functions that the
/// body calls must be `#[inline(always)]` to be compiled for that set.
#[macro_export]
macro_rules! dispatch_simd {
    ($simd:pat => $body:expr) => {
        $crate::simd::fearless_simd::dispatch!($crate::simd::get_level(), $simd => $body)
    };
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn avx2_limit_removes_only_avx512() {
        let (native, limited) = (Level::new(), limit_to_avx2(Level::new()));
        assert!(limited.as_avx512().is_none());
        assert_eq!(limited.as_avx2().is_some(), native.as_avx2().is_some());
    }

    /// `make test` runs this under each value of `SCIML_SIMD`.
    #[test]
    fn environment_selects_the_instruction_set() {
        let expected = match std::env::var("SCIML_SIMD").as_deref() {
            Ok("baseline") if cfg!(feature = "simd-override") => Level::baseline(),
            Ok("avx2") if cfg!(feature = "simd-override") => limit_to_avx2(Level::new()),
            _ => Level::new(),
        };
        assert_eq!(std::mem::discriminant(&get_level()), std::mem::discriminant(&expected));
    }
}
