//! The one posterior. For a block of rows, every method yields a mixture of conjugate laws, and
//! [`Writer`] derives every result from that.
//!
//! | A back end, which implements [`Posteriors`] | Serves |
//! |---|---|
//! | `lanes` | A Gaussian mixture prior, with rows in SIMD lanes |
//! | `products` | The same, if the rows are complete and share a noise |
//! | `woodbury` | Kernels of low rank, under any diagonal noise and with gaps |
//! | `independent` | A product of 1-D mixtures, under a diagonal noise |
//! | `propagated` | The same product, under a correlated noise |
//! | `estimated_errors` | The same prior, where each row has weights over several noise levels |
//! | `counts` | A mixture of gamma or beta laws, for Poisson or binomial counts |
//! | `density` | A KDE or a user's density, whose posterior is taken as one normal law |
//!
//! | A law that back ends hand over | Is |
//! |---|---|
//! | `normal_mixture` | One coordinate, as normal laws and atoms |
//! | `law_mixture` | One coordinate, as laws of another family, such as gamma or beta |
//! | `joint_mixture` | All coordinates, as multivariate normal laws |

pub mod cholesky;
pub mod conjugate_laws;
pub mod counts;
pub mod density;
pub mod estimated_errors;
pub mod independent;
pub mod joint_mixture;
pub mod lanes;
pub mod law_mixture;
pub mod marginal;
mod mode;
pub mod normal_mixture;
pub mod population;
pub mod products;
pub mod propagated;
pub mod woodbury;

use crate::output::writer::Writer;

/// The posteriors of one block of rows.
pub trait Posteriors {
    /// Gives the writer what it asks for, and computes no more than that.
    fn describe(&self, writer: &mut Writer<'_>);
}
