//! `#[workflow]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Result, parse::Parser};

use crate::function::{Callable, Function, name_option};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let mut name = function.name();
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("name") {
            return Err(option.error("unknown option; a workflow takes only `name`"));
        }
        name = name_option(&option)?;
        if name.contains('/') {
            return Err(
                option.error("a workflow's name cannot hold `/`, which ends its app's name")
            );
        }
        Ok(())
    });
    parser.parse2(options)?;

    function.require_body("a workflow")?;
    let callable = function.callable("a workflow")?;
    let (visibility, ident) = (&function.visibility, &function.signature.ident);
    let start = callable.starter(quote!(#ident));
    let Callable {
        parameter,
        argument,
        output,
        input,
    } = callable;
    // `for<'a>` puts the check off until `child` is called, so other inputs need only deserialise.
    let bound =
        input.map(|input| quote!(where for<'a> #input: ::reprise_sdk::__private::Serialize));
    let companion = function.companion(
        quote!(Workflow { name: #name, start: #start }),
        quote! {
            /// Runs this workflow as a child of the current one.
            #visibility fn child(#parameter) -> ::reprise_sdk::ChildCall<#output> #bound {
                ::reprise_sdk::child_workflow(#name, #argument)
            }
        },
    );
    Ok(quote!(#function #companion))
}
