//! `#[workflow]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{LitStr, Result, parse::Parser};

use crate::function::{Callable, Function};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let mut name = function.name();
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("name") {
            return Err(option.error("unknown option; a workflow takes only `name`"));
        }
        name = option.value()?.parse::<LitStr>()?.value();
        Ok(())
    });
    parser.parse2(options)?;

    let callable = function.callable("a workflow")?;
    let (visibility, ident) = (&function.visibility, &function.signature.ident);
    let start = callable.starter(quote!(#ident));
    let Callable {
        parameter,
        argument,
        output,
        ..
    } = callable;
    let companion = function.companion(
        quote!(Workflow { name: #name, start: #start }),
        quote! {
            /// Runs this workflow as a child of the current one.
            #visibility fn child(#parameter) -> ::reprise_sdk::ChildCall<#output> {
                ::reprise_sdk::child_workflow(#name, #argument)
            }
        },
    );
    Ok(quote!(#function #companion))
}
