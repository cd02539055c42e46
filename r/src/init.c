// R's one way into the Rust crate in rust/.

#include <stdint.h>

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

SEXP savvy_engine__ffi(SEXP job, SEXP arguments);

// R's errors and interrupts jump, which must not cross Rust's frames. So savvy returns them with
// the lowest bit set: a message, or the token of a jump that it has held up.
static SEXP engine(SEXP job, SEXP arguments) {
    uintptr_t tagged = (uintptr_t)savvy_engine__ffi(job, arguments);
    SEXP result = (SEXP)(tagged & ~(uintptr_t)1);
    if (tagged & 1) {
        if (TYPEOF(result) == CHARSXP) Rf_errorcall(R_NilValue, "%s", CHAR(result));
        R_ContinueUnwind(result);
    }
    return result;
}

static const R_CallMethodDef routines[] = {{"engine", (DL_FUNC)&engine, 2}, {NULL, NULL, 0}};

void R_init_tweedieeb(DllInfo *dll) {
    R_registerRoutines(dll, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(dll, FALSE);
}
