//! A plan of rocFFT's own, which reaches the same memory as ours would.
//!
//! Depending on its release, rocFFT ignores a description's offsets or refuses them. So it is never
//! told of them, and gets pointers to the first elements instead.

use super::description::{Description, Transform};
use super::plan::Buffers;
use crate::boundary::{Outcome, array, required, unsupported};
use crate::vendor::{Library, Object};

pub struct VendorsPlan {
    pub object: Object,
    /// For each plane of the input and of the output. Empty for a side that has no offset.
    offset_bytes: [Vec<usize>; 2],
}

impl VendorsPlan {
    pub fn replaying(
        library: &'static Library,
        transform: &Transform,
        description: &Description,
    ) -> Outcome<Self> {
        Self::new(transform, description, &description.replay(library)?)
    }

    /// `counterpart` is rocFFT's own description that says the same.
    pub fn new(
        transform: &Transform,
        description: &Description,
        counterpart: &Object,
    ) -> Outcome<Self> {
        let mut offset_bytes = description.offset_bytes(transform)?;
        if transform.is_in_place() {
            // One buffer serves both sides, and a side without offsets takes the other's.
            offset_bytes = match offset_bytes {
                [Some(input), Some(output)] if input != output => {
                    return Err(unsupported("offsets that differ, in place, through rocFFT").into());
                }
                [input, output] => [input.or(output), None],
            };
        }
        let moving = |bytes: &Vec<usize>| bytes.iter().any(|bytes| *bytes > 0);
        let offset_bytes = offset_bytes.map(|side| side.filter(moving).unwrap_or_default());

        let Transform { placement, transform_type, precision, ref lengths, batch } = *transform;
        let (library, rank, lengths) = (counterpart.library, lengths.len(), lengths.as_ptr());
        let object = Object::new(library, "rocfft_plan_destroy", |plan| {
            let arguments = (
                plan,
                placement,
                transform_type,
                precision,
                rank,
                lengths,
                batch,
                counterpart.handle,
            );
            // SAFETY: this is the signature of rocFFT's header, and there is a length for each dimension.
            unsafe { library.call("rocfft_plan_create", arguments) }
        })?;
        Ok(Self { object, offset_bytes })
    }

    /// # Safety
    /// The buffers and rocFFT's own `info` must suit the plan.
    pub unsafe fn execute(&self, mut buffers: Buffers, info: usize) -> Outcome {
        let mut moved = [[0; 2]; 2];
        for ((given, offsets), moved) in buffers.iter_mut().zip(&self.offset_bytes).zip(&mut moved)
        {
            if offsets.is_empty() {
                continue;
            }
            // SAFETY: the caller gives a pointer for each plane.
            let planes = required("buffer", unsafe { array(*given, offsets.len()) })?;
            for (plane, (pointer, offset)) in planes.iter().zip(offsets).enumerate() {
                moved[plane] = pointer.wrapping_add(*offset);
            }
            *given = moved.as_ptr();
        }
        let Object { library, handle, .. } = self.object;
        // SAFETY: the caller vouches for the buffers, and so for the elements at their offsets.
        unsafe { library.call("rocfft_execute", (handle, buffers[0], buffers[1], info)) }
    }
}
