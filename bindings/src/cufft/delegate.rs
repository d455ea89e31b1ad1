//! The vendor's handle that stands in for one of ours.

use super::Dialect;
use super::handle::Handle;
use super::request::{Request, StatedType};
use super::work::Provider;
use crate::boundary::Outcome;
use crate::vendor::{Arguments, Library, Object};
use fftune::Buffer;
use fftune::internal::methods::DeviceInternals;
use std::ffi::c_int;
use std::ptr::null;

pub struct Delegate {
    pub object: Object,
    dialect: Dialect,
    /// Whether it is for several GPUs.
    pub is_spread: bool,
    has_plan: bool,
    /// Our figure, from which the caller sizes work areas until it asks the vendor's.
    callers_work_bytes: Option<u64>,
    /// A work area that was set before there was a plan to judge it by.
    waiting_work: Option<u64>,
    /// Used instead of the caller's, when that is too small.
    own_work: Option<Buffer<u8>>,
}

impl Delegate {
    pub fn new(library: &'static Library, dialect: Dialect) -> Outcome<Self> {
        let names = ["Create", "Destroy"].map(|name| dialect.function(name));
        Ok(Self {
            object: Object::plain(library, names.each_ref().map(String::as_str))?,
            dialect,
            is_spread: false,
            has_plan: false,
            callers_work_bytes: None,
            waiting_work: None,
            own_work: None,
        })
    }

    /// Brings a new handle of the vendor's to where the caller has brought ours.
    pub fn replaying(library: &'static Library, ours: &Handle) -> Outcome<Self> {
        let mut this = Self::new(library, ours.dialect)?;
        let handle = this.object.handle;
        this.callers_work_bytes = ours.callers_work_bytes();
        if let Provider::Caller(pointer) = ours.work.provider() {
            this.waiting_work = Some(pointer);
        }
        // SAFETY: each call has the signature of the vendors' headers, and the caller's own values.
        unsafe {
            if !ours.allocates_work {
                this.call("SetAutoAllocation", (handle, 0 as c_int))?;
            }
            if ours.scale != 1.0 {
                this.call("ExtPlanScaleFactor", (handle, ours.scale))?;
            }
            // Hints were accepted already, so they may fail now.
            for (property, value) in &ours.properties {
                let _ = this.call("SetPlanPropertyInt64", (handle, *property, *value));
            }
            if let Some(plans) = &ours.plans {
                this.make(&plans.request)?;
            }
            if let Some((policy, mut bytes)) = ours.work_policy {
                let _ = this.call("XtSetWorkAreaPolicy", (handle, policy, &raw mut bytes));
            }
            if ours.stream != 0 {
                this.call("SetStream", (handle, ours.stream))?;
            }
        }
        this.settle_work()?;
        Ok(this)
    }

    /// # Safety
    /// As for [`Library::call`]. The name lacks its prefix.
    unsafe fn call(&self, name: &str, arguments: impl Arguments) -> Outcome {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.object.library.call(&self.dialect.function(name), arguments) }
    }

    fn make(&mut self, request: &Request) -> Outcome {
        let [(inembed, istride, idist), (onembed, ostride, odist)] = match &request.embeddings {
            [Some(input), Some(output)] => {
                [input, output].map(|side| (side.lengths.as_ptr(), side.stride, side.distance))
            }
            _ => [(null(), 1, 0); 2],
        };
        let (handle, batch, mut bytes) = (self.object.handle, request.batch, 0usize);
        let (rank, n, bytes) =
            (request.lengths.len() as c_int, request.lengths.as_ptr(), &raw mut bytes);
        // SAFETY: these are the signatures of the vendors' headers, and each array has `rank` entries.
        #[rustfmt::skip]
        let made = unsafe {
            match request.stated_type {
                StatedType::Numbered(number) => self.call("MakePlanMany64", (
                    handle, rank, n, inembed, istride, idist, onembed, ostride, odist,
                    number, batch, bytes,
                )),
                StatedType::OfData([input, output, arithmetic]) => self.call("XtMakePlanMany", (
                    handle, rank, n, inembed, istride, idist, input, onembed, ostride, odist, output,
                    batch, bytes, arithmetic,
                )),
            }
        };
        made.map(|()| self.has_plan = true)
    }

    /// To be called when the vendor has made the plan.
    pub fn plan_was_made(&mut self) -> Outcome {
        self.has_plan = true;
        self.settle_work()
    }

    /// To be called when the vendor has told the caller its own work size.
    pub fn work_size_was_told(&mut self) -> Outcome {
        if self.has_plan {
            self.callers_work_bytes = None;
        }
        Ok(())
    }

    pub fn set_work_area(&mut self, pointer: u64) -> Outcome {
        self.waiting_work = Some(pointer);
        self.settle_work()
    }

    /// Gives the vendor the caller's work area if that is large enough, and else one of ours.
    /// To be called after anything that can change the vendor's need.
    pub fn settle_work(&mut self) -> Outcome {
        if !self.has_plan {
            return Ok(());
        }
        let mut pointer = self.waiting_work.take();
        if let Some(callers_bytes) = self.callers_work_bytes {
            let needed = self.work_bytes()?;
            if needed > callers_bytes {
                pointer = Some(self.own_work(needed)?);
            }
        }
        // SAFETY: this is the signature of the vendors' headers, and the area is large enough.
        pointer
            .map_or(Ok(()), |area| unsafe { self.call("SetWorkArea", (self.object.handle, area)) })
    }

    /// To be called when the vendor has been given several GPUs, for which we gave no figure.
    pub fn was_spread(&mut self) -> Outcome {
        (self.is_spread, self.callers_work_bytes) = (true, None);
        Ok(())
    }

    fn work_bytes(&self) -> Outcome<u64> {
        let mut bytes = 0usize;
        // SAFETY: a plan on one GPU has one size.
        unsafe { self.call("GetSize", (self.object.handle, &raw mut bytes))? };
        Ok(bytes as u64)
    }

    fn own_work(&mut self, bytes: u64) -> Outcome<u64> {
        if let Some(buffer) = self.own_work.as_ref().filter(|buffer| buffer.bytes() >= bytes) {
            return Ok(buffer.pointer());
        }
        let buffer = self.dialect.interface().context()?.device.uninitialized(bytes as usize)?;
        Ok(self.own_work.insert(buffer).pointer())
    }
}
