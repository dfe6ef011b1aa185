//! The function under an attribute: what all three attributes check and generate alike.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Error, FnArg, Result, ReturnType, Signature, Token, Type, Visibility,
    ext::IdentExt,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    /// `None` for a declaration that ends in a semicolon.
    pub body: Option<syn::Block>,
}

/// The pieces with which a workflow or an activity is called and started.
pub struct Callable {
    /// `input: T`, or nothing.
    pub parameter: TokenStream,
    /// A reference to that input, or to `()`.
    pub argument: TokenStream,
    /// The type of a successful result.
    pub output: TokenStream,
    takes_input: bool,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse().map_err(|error| {
                Error::new(error.span(), "this attribute belongs on a function")
            })?,
            body: match input.parse::<Option<Token![;]>>()? {
                Some(_) => None,
                None => Some(input.parse()?),
            },
        })
    }
}

impl Function {
    pub fn name(&self) -> String {
        self.signature.ident.unraw().to_string()
    }

    /// The types of the arguments. `kind` is "a workflow", "an activity" or "a query".
    pub fn argument_types(&self, kind: &str) -> Result<Vec<&Type>> {
        let signature = &self.signature;
        if !signature.generics.params.is_empty() {
            let message = format!("{kind} cannot be generic: the host calls it by name");
            return Err(Error::new_spanned(&signature.generics, message));
        }
        let types = signature.inputs.iter().map(|input| match input {
            FnArg::Typed(argument) => Ok(&*argument.ty),
            FnArg::Receiver(_) => {
                let message = format!("{kind} is a free function: it cannot take `self`");
                Err(Error::new_spanned(input, message))
            }
        });
        types.collect()
    }

    /// Checks that this can be a workflow or an activity.
    pub fn callable(&self, kind: &str) -> Result<Callable> {
        let signature = &self.signature;
        let refuse =
            |at: &dyn ToTokens, rule| Err(Error::new_spanned(at, format!("{kind} {rule}")));
        if signature.asyncness.is_none() {
            return refuse(&signature.fn_token, "must be an `async fn`");
        }
        let ReturnType::Type(_, returned) = &signature.output else {
            return refuse(
                &signature.ident,
                "must return a `Result`, such as `Result<()>`",
            );
        };
        let (parameter, argument) = match self.argument_types(kind)?[..] {
            [] => (quote!(), quote!(&())),
            [input @ Type::Reference(_)] => {
                return refuse(
                    input,
                    "owns its input: take `String` or `T`, not a reference",
                );
            }
            [input] => (quote!(input: #input), quote!(&input)),
            [_, second, ..] => {
                return refuse(
                    second,
                    "takes one argument at most: use a struct or a tuple",
                );
            }
        };
        Ok(Callable {
            takes_input: !parameter.is_empty(),
            parameter,
            argument,
            output: quote_spanned! {returned.span()=>
                <#returned as ::reprise_sdk::__private::Returns>::Ok
            },
        })
    }

    /// The struct that shares the function's name, with its `item` and its `methods`.
    pub fn companion(&self, item: TokenStream, methods: TokenStream) -> TokenStream {
        let (visibility, name) = (&self.visibility, &self.signature.ident);
        quote! {
            #[doc(hidden)]
            #[allow(non_camel_case_types)]
            #visibility struct #name {}

            impl #name {
                #methods
            }

            impl ::reprise_sdk::__private::Export for #name {
                const ITEM: ::reprise_sdk::__private::Item = ::reprise_sdk::__private::Item::#item;
            }
        }
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (attributes, visibility) = (&self.attributes, &self.visibility);
        let signature = &self.signature;
        let body = self.body.as_ref().map_or(quote!(;), |body| quote!(#body));
        tokens.extend(quote!(#(#attributes)* #visibility #signature #body));
    }
}

impl Callable {
    /// A closure that decodes an input and calls `function` on it.
    pub fn starter(&self, function: TokenStream) -> TokenStream {
        let span = function.span();
        let function = match self.takes_input {
            true => function,
            false => quote!(|_: ::reprise_sdk::__private::NoInput| #function()),
        };
        quote_spanned!(span=> |json| ::reprise_sdk::__private::start(json, #function))
    }
}
