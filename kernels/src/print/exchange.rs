//! The CUDA source by which the blocks of a cluster exchange points. HIP has no clusters.

use super::Printer;
use crate::ir::Exchange;
use std::fmt::{self, Write};

pub(super) const CUDA_FUNCTIONS: &str = r#"
static __device__ __forceinline__ unsigned fftune_in_block(const void *at, unsigned block) {
  unsigned own = (unsigned)__cvta_generic_to_shared(at), theirs;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(theirs) : "r"(own), "r"(block));
  return theirs;
}
static __device__ __forceinline__ void fftune_open(void *mailbox, unsigned bytes) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
    "fence.mbarrier_init.release.cluster;" :: "r"((unsigned)__cvta_generic_to_shared(mailbox)), "r"(bytes) : "memory");
}
static __device__ __forceinline__ void fftune_send(REAL2 *at, REAL re, REAL im, void *mailbox, unsigned block) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.PTX [%0], {%1, %2}, [%3];"
    :: "r"(fftune_in_block(at, block)), "REGISTER"(re), "REGISTER"(im), "r"(fftune_in_block(mailbox, block)) : "memory");
}
static __device__ __forceinline__ void fftune_receive(void *mailbox) {
  for (unsigned is_full = 0; !is_full;)
    asm volatile("{ .reg .pred full; mbarrier.try_wait.parity.shared.b64 full, [%1], 0; selp.u32 %0, 1, 0, full; }"
      : "=r"(is_full) : "r"((unsigned)__cvta_generic_to_shared(mailbox)) : "memory");
}
static __device__ __forceinline__ void fftune_fetch(const REAL2 *at, REAL &re, REAL &im, unsigned block) {
  asm volatile("ld.shared::cluster.v2.PTX {%0, %1}, [%2];"
    : "=REGISTER"(re), "=REGISTER"(im) : "r"(fftune_in_block(at, block)) : "memory");
}
"#;

impl Printer<'_> {
    pub(super) fn exchange(&mut self, step: Exchange) -> fmt::Result {
        self.helpers.cluster = true;
        let mailbox = format!("(char *)fftune_shared + {}", self.kernel.mailbox());
        let barrier = |text: &mut String, half| {
            write!(text, r#"asm volatile("barrier.cluster.{half}.aligned;" ::: "memory");"#)
        };
        match step {
            Exchange::Open { bytes } => write!(self.text, "fftune_open({mailbox}, {bytes});"),
            Exchange::Arrive { releases: true } => barrier(&mut self.text, "arrive"),
            Exchange::Arrive { releases: false } => barrier(&mut self.text, "arrive.relaxed"),
            Exchange::Wait => barrier(&mut self.text, "wait"),
            Exchange::Receive => write!(self.text, "fftune_receive({mailbox});"),
            Exchange::Send { values: [re, im], address, block } => {
                let at = self.pointer(address);
                write!(self.text, "fftune_send({at}, {re}, {im}, {mailbox}, {block});")
            }
            Exchange::Fetch { values: [re, im], address, block } => {
                let (at, real) = (self.pointer(address), self.real);
                write!(self.text, "{real} {re}, {im}; fftune_fetch({at}, {re}, {im}, {block});")
            }
        }
    }
}
