//! Gzip, its blocked form BGZF, and zstd.

use std::io::{self, BufRead, Read, Write};

use flate2::bufread::GzDecoder;

/// On digits, the usual level 6 takes twice as long for a file a few percent smaller.
const GZIP_LEVEL: u32 = 2;
const ZSTD_LEVEL: i32 = 1;
/// The most text in a BGZF block, which leaves room for text that does not compress.
const BGZF_TEXT: usize = 0xff00;
/// Where a BGZF block's header holds the block's length, less 1.
const BGZF_LENGTH: std::ops::Range<usize> = 16..18;
/// The empty block that ends a BGZF file.
const BGZF_END: &[u8; 28] = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    /// To any other reader, this is plain gzip.
    Bgzf,
    Zstd,
}

impl Compression {
    /// Compresses `bytes` in place. A file is any number of such pieces, and then `end`.
    pub fn apply(self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let packed = match self {
            Self::None => return Ok(()),
            Self::Bgzf => bytes.chunks(BGZF_TEXT).try_fold(Vec::new(), push_bgzf_block)?,
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
                compressor.include_checksum(true)?;
                compressor.compress(bytes)?
            }
        };
        bytes.clear();
        bytes.extend_from_slice(&packed);
        Ok(())
    }

    pub fn end(self) -> &'static [u8] {
        if self == Self::Bgzf { BGZF_END } else { &[] }
    }
}

fn push_bgzf_block(out: Vec<u8>, text: &[u8]) -> io::Result<Vec<u8>> {
    let (start, header) = (out.len(), flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0"));
    let mut encoder = header.write(out, flate2::Compression::new(GZIP_LEVEL));
    encoder.write_all(text)?;
    let mut out = encoder.finish()?;
    let length = u16::try_from(out.len() - start - 1).map_err(io::Error::other)?;
    out[start..][BGZF_LENGTH].copy_from_slice(&length.to_le_bytes());
    Ok(out)
}

/// Gzip members end to end, with any zeros after them that tapes and some archives pad with.
pub struct GzipMembers<R> {
    member: Option<GzDecoder<R>>,
    is_member_empty: bool,
    /// BGZF that is cut between two blocks is still valid gzip. Only its lack of an empty last block tells.
    needs_end_marker: bool,
}

impl<R: BufRead> GzipMembers<R> {
    pub fn new(raw: R, is_bgzf: bool) -> Self {
        Self { member: Some(GzDecoder::new(raw)), is_member_empty: true, needs_end_marker: is_bgzf }
    }
}

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.is_member_empty &= count == 0;
                return Ok(count);
            }
            if skip_zeros(member.get_mut())? {
                self.member = self.member.take().map(|done| GzDecoder::new(done.into_inner()));
                self.is_member_empty = true;
            } else if self.needs_end_marker && !self.is_member_empty {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "bgzip's end marker is missing"));
            } else {
                self.member = None;
            }
        }
        Ok(0)
    }
}

/// Whether anything follows them.
fn skip_zeros(raw: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = raw.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => raw.consume(zeros),
        }
    }
}
