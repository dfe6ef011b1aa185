//! `#[query]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Result, ReturnType, Type, parse::Parser};

use crate::function::{Function, name_option};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let mut name = function.name();
    let mut workflow = quote!(::core::option::Option::None);
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("name") {
            name = name_option(&option)?;
        } else if option.path.is_ident("workflow") {
            let text = name_option(&option)?;
            workflow = quote!(::core::option::Option::Some(#text));
        } else {
            return Err(option.error("unknown option; a query takes `name` and `workflow`"));
        }
        Ok(())
    });
    parser.parse2(options)?;

    function.require_body("a query")?;
    let signature = &function.signature;
    if let Some(keyword) = signature.asyncness {
        let message = "a query cannot be `async`: it only reads the published state";
        return Err(Error::new_spanned(keyword, message));
    }
    let ((state_type, state), (input_type, input)) = match function.argument_types("a query")?[..] {
        [state] => (
            pass(state, quote!(__state)),
            (quote!(::reprise_sdk::__private::NoInput), quote!()),
        ),
        [state, input] => (pass(state, quote!(__state)), pass(input, quote!(__input))),
        _ => {
            let message = "a query takes the published state, and then at most an input";
            return Err(Error::new_spanned(&signature.ident, message));
        }
    };
    let ident = &signature.ident;
    let call = quote!(#ident(#state, #input));
    let call = match returns_result(&signature.output) {
        true => quote!(::reprise_sdk::__private::Returns::into_result(#call)),
        false => quote!(::core::result::Result::Ok(#call)),
    };
    let answer = quote! {
        |__state, __input| {
            ::reprise_sdk::__private::answer(
                __state,
                __input,
                |__state: #state_type, __input: #input_type| #call,
            )
        }
    };
    let item = quote!(Query { name: #name, workflow: #workflow, answer: #answer });
    let companion = function.companion(item, quote!());
    Ok(quote!(#function #companion))
}

/// The type to decode for an argument, and the expression that passes `value` as it.
fn pass(argument: &Type, value: TokenStream) -> (TokenStream, TokenStream) {
    match argument {
        Type::Reference(reference) => {
            let owned = &reference.elem;
            (quote!(::std::boxed::Box<#owned>), quote!(&#value))
        }
        owned => (quote!(#owned), value),
    }
}

fn returns_result(output: &ReturnType) -> bool {
    let ReturnType::Type(_, returned) = output else {
        return false;
    };
    let Type::Path(returned) = &**returned else {
        return false;
    };
    let last = returned.path.segments.last();
    last.is_some_and(|segment| segment.ident == "Result")
}
